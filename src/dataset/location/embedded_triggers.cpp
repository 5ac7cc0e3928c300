#include "dataset/location/embedded_triggers.h"

#include <algorithm>
#include <numeric>

#include <sqlite3.h>

#include "base/text.h"
#include "dataset/location/embedded_columns.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox.h"

namespace tablecast::dataset {
namespace {

constexpr std::string_view triggers_named = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name";

constexpr std::string_view text_guard_prefix = "_tablecast_utf8_";

// True of all but ASCII without U+0000, at which SQLite's text functions stop.
std::string may_be_bad_text(std::string_view text) {
  return formatted("(instr(CAST({0} AS BLOB), x'00') OR {0} GLOB '*[^' || char(1) || '-' || char(127) || ']*')", text);
}

// SQLite has no test for UTF-8. So the text is halved down to single characters, each of which must come out the same
// when it is decoded and encoded again. unicode() does not decode U+FFFE and U+FFFF, which are valid.
std::string is_bad_text(std::string_view text) {
  return formatted(R"(instr(CAST({0} AS BLOB), x'00') OR EXISTS (WITH RECURSIVE _tablecast_part (t) AS (SELECT {0}
      UNION ALL SELECT CASE side WHEN 0 THEN substr(t, 1, length(t) / 2) ELSE substr(t, length(t) / 2 + 1) END
      FROM _tablecast_part, (SELECT 0 AS side UNION ALL SELECT 1) WHERE length(t) > 1 AND {1})
    SELECT 1 FROM _tablecast_part WHERE length(t) = 1 AND char(unicode(t)) <> t AND hex(t) NOT IN ('EFBFBE', 'EFBFBF')))",
                   text, may_be_bad_text("t"));
}

class TableTriggers {
 public:
  TableTriggers(Link& link, std::size_t slot)
      : database_(link.sql()),
        table_(link.table(slot)),
        captures_(link.pool().settings.captures),
        schema_(database_.literal(table_.name.name)),
        before_(outbox_columns('b', link.places(slot))),
        after_(outbox_columns('a', link.places(slot))),
        displaced_(formatted("FROM _tablecast_displaced WHERE schema_name = {} AND b0 = NEW.id", schema_)) {}

  void add() {
    add_text_guards();
    const auto forget = formatted("DELETE FROM _tablecast_displaced WHERE schema_name = {};", schema_);
    const auto remember =
        forget +
        formatted("INSERT INTO _tablecast_displaced (schema_name, {}) SELECT {}, {} FROM {} WHERE id = NEW.id;",
                  before_, schema_, join(table_.quoted_columns, ", "), table_.quoted_name);
    add_trigger("inserting", "BEFORE INSERT", "", remember);
    add_replace_trigger();

    const auto record_displaced = record(before_, formatted("{} {} AND NEW.id <> OLD.id", before_, displaced_));
    add_trigger("revised", "AFTER UPDATE", "NEW.version = OLD.version",
                record_displaced +
                    formatted("UPDATE {} SET version = OLD.version + 1, updated = {} WHERE id = NEW.id;",
                              table_.quoted_name, embedded_now) +
                    amend_last_entry(row("OLD")));
    if (!captures_) return;
    add_trigger("renaming", "BEFORE UPDATE OF id", "NEW.id <> OLD.id", remember);
    add_trigger("inserted", "AFTER INSERT", formatted("NOT EXISTS (SELECT 1 {})", displaced_),
                record(after_, row("NEW")));
    add_trigger("updated", "AFTER UPDATE", "NEW.version <> OLD.version",
                record_displaced + record(before_ + ", " + after_, row("OLD") + ", " + row("NEW")));
    add_trigger("deleted", "AFTER DELETE", "", forget + record(before_, row("OLD")));
  }

 private:
  // Triggers, as a CHECK can hold no query. Text that an update leaves alone passes, so a bad row can be mended in
  // steps.
  void add_text_guards() {
    std::string on_insert, on_update;
    for (std::size_t i = 0; i < table_.fields.size(); ++i) {
      const auto& field = table_.fields[i];
      if (field.kind != PropertyKind::string && field.kind != PropertyKind::json) continue;
      const auto text = "NEW." + table_.quoted_columns[i];
      const auto refusal = [&](std::string_view precondition) {
        return formatted("SELECT RAISE(ABORT, {}) WHERE CASE WHEN {}{} THEN {} END;",
                         database_.literal(field.name + " must be UTF-8 text without U+0000"), precondition,
                         may_be_bad_text(text), is_bad_text(text));
      };
      on_insert += refusal("");
      on_update += refusal(formatted("{} IS NOT OLD.{} AND ", text, table_.quoted_columns[i]));
    }
    add_trigger("utf8_insert", "BEFORE INSERT", "NEW.id IS NOT NULL", on_insert);
    add_trigger("utf8_update", "BEFORE UPDATE", "NEW.id IS NOT NULL", on_update);
  }

  // A replaced object goes on from its old version, unless the statement gave a later one.
  void add_replace_trigger() {
    const auto old_version = formatted("(SELECT b1 {})", displaced_);
    add_trigger("replaced", "AFTER INSERT", formatted("EXISTS (SELECT 1 {})", displaced_),
                formatted("UPDATE {} SET (version, created, updated) = (SELECT b1 + 1, b2, {} {}) "
                          "WHERE id = NEW.id AND NEW.version <= {};",
                          table_.quoted_name, embedded_now, displaced_, old_version) +
                    record(after_, formatted("{} WHERE NEW.version > {}", row("NEW"), old_version)) +
                    amend_last_entry(before_ + " " + displaced_));
  }

  void add_trigger(std::string_view role, std::string_view event, const std::string& condition,
                   const std::string& body) {
    database_.execute(formatted("CREATE TRIGGER {} {} ON {}{}{} BEGIN {} END",
                                database_.quoted(formatted("_tablecast_{}_{}", role, table_.name.name)), event,
                                table_.quoted_name, condition.empty() ? "" : " WHEN ", condition, body));
  }

  std::string row(std::string_view which) const {
    return formatted("{}.{}", which, join(table_.quoted_columns, formatted(", {}.", which)));
  }

  // In these two, `selection` is what follows SELECT.
  std::string record(const std::string& columns, const std::string& selection) const {
    if (!captures_) return "";
    return formatted("INSERT INTO {} (schema_name, made_by, made_at, {}) SELECT {}, '{}', {}, {};",
                     embedded_outbox_name, columns, schema_, made_by_unknown, embedded_now, selection);
  }

  std::string amend_last_entry(const std::string& selection) const {
    if (!captures_) return "";
    return formatted(
        "UPDATE {0} SET ({1}) = (SELECT {2}) "
        "WHERE seq = (SELECT seq FROM {0} WHERE schema_name = {3} AND a0 = NEW.id ORDER BY seq DESC LIMIT 1);",
        embedded_outbox_name, before_, selection, schema_);
  }

  connect::sql::SqlSession& database_;
  const ObjectTable& table_;
  bool captures_;
  std::string schema_;
  std::string before_;
  std::string after_;
  std::string displaced_;
};

}  // namespace

void remove_embedded_triggers(Link& link) {
  auto& database = link.sql();
  for (const auto& row : database.select(formatted("{} GLOB '_tablecast_*'", triggers_named))) {
    database.execute("DROP TRIGGER " + database.quoted(row[0]));
  }
  database.execute("DROP TABLE IF EXISTS _tablecast_displaced");
}

void add_embedded_triggers(Link& link) {
  const auto slots = link.pool().schemas.size();
  std::size_t last_place = 0;
  for (std::size_t slot = 0; slot < slots; ++slot)
    last_place = std::max(last_place, std::ranges::max(link.places(slot)));
  Places every_place(last_place + 1);
  std::ranges::iota(every_place, 0);
  link.sql().execute(
      formatted("CREATE TABLE _tablecast_displaced (schema_name, {})", outbox_columns('b', every_place)));
  for (std::size_t slot = 0; slot < slots; ++slot) TableTriggers(link, slot).add();
}

bool lacks_text_guards(connect::sql::SqlSession& database) {
  const auto has = [&](std::string_view prefix) {
    return !database.select(formatted("{} GLOB '{}*'", triggers_named, prefix)).empty();
  };
  return has("_tablecast_") && !has(text_guard_prefix);
}

// A guard that reads only nulls does not fire.
void skip_text_guards(sqlite3* connection) {
  const auto authorize = [](void* /*state*/, int action, const char* /*table*/, const char* /*column*/,
                            const char* /*database*/, const char* trigger) {
    const bool is_guard = trigger != nullptr && std::string_view(trigger).starts_with(text_guard_prefix);
    return action == SQLITE_READ && is_guard ? SQLITE_IGNORE : SQLITE_OK;
  };
  sqlite3_set_authorizer(connection, authorize, nullptr);
}

bool has_users_triggers(connect::sql::SqlSession& database) {
  return !database.select(formatted("{} NOT GLOB '_tablecast_*'", triggers_named)).empty();
}

}  // namespace tablecast::dataset
