// The embedded location: a SQLite file in WAL mode, which other processes may use at the same time.
#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <unordered_map>

#include <sqlite3.h>

#include "base/format.h"
#include "base/limits.h"
#include "base/text.h"
#include "dataset/location/link.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox_feed.h"
#include "db/sqlite/database.h"
#include "db/sqlite/sqlite.h"

namespace tablecast::dataset {

using namespace db;
using db::sqlite::Database;
using db::sqlite::Statement;

namespace {

constexpr std::size_t kept_statements = 512;

// The embedded location's columns. Their checks keep direct SQL from storing what could not be read back, and use only
// what every SQLite since 3.37 has, as they run in the writer's own process.

constexpr std::string_view embedded_now = "strftime('%Y-%m-%d %H:%M:%f', 'now')";

struct Check {
  std::string rule;  // It names the constraint, so that SQLite's error says what is wanted.
  std::string condition;
};

// SQLite's text functions stop at U+0000, so they would not see what follows one.
std::string is_plain_text(const std::string& column) {
  return formatted("length({0}) = length(CAST({0} AS BLOB))", column);
}

// The modifier makes the 30th of February come out as a day in March.
std::string starts_with_date(const std::string& column) {
  return formatted("{1} AND {0} >= '0001' AND date(substr({0}, 1, 10), '+0 days') IS substr({0}, 1, 10)", column,
                   is_plain_text(column));
}

std::string is_date(const std::string& column) {
  return formatted("{} AND substr({}, 11) IN ('', ' 00:00:00', 'T00:00:00')", starts_with_date(column), column);
}

// What parse_moment() reads, in whole microseconds.
std::string is_datetime(const std::string& column) {
  const auto zone = formatted("ltrim(substr({}, 17), ':.0123456789')", column);
  const auto seconds = formatted("substr({0}, 17, max(length({0}) - 16 - length({1}), 0))", column, zone);
  return formatted(
      "{3} AND (length({0}) = 10 OR substr({0}, 11, 6) GLOB '[T ][0-2][0-9]:[0-5][0-9]' AND substr({0}, 12, 2) < '24' "
      "AND ({1} IN ('', 'Z') OR {1} GLOB '[-+][01][0-9]:[0-5][0-9]' OR {1} GLOB '[-+][01][0-9][0-5][0-9]' "
      "OR {1} GLOB '[-+][01][0-9]') "
      "AND ({2} GLOB ':[0-5][0-9]' OR {2} GLOB ':[0-5][0-9].[0-9]*' AND {2} NOT GLOB '*.*[:.]*' "
      "AND length({2}) <= 13 AND length(rtrim({2}, '0')) <= 10 OR {2} = ''))",
      column, zone, seconds, starts_with_date(column));
}

// What Digits::parse() reads, if it fits.
std::string is_decimal(const std::string& column, const Property& field) {
  const auto digits = formatted("ltrim({}, '-')", column);
  return formatted(
      "{4} AND {0} NOT GLOB '--*' AND {1} GLOB '[0-9]*' AND {1} NOT GLOB '0[0-9]*' AND {1} NOT GLOB '*[^0-9.]*' "
      "AND {1} NOT GLOB '*.*.*' AND {1} NOT GLOB '*.' AND instr(ltrim({1}, '0') || '.', '.') - 1 <= {2} "
      "AND length(rtrim(substr({1}, instr({1} || '.', '.') + 1), '0')) <= {3}",
      column, digits, field.precision - field.scale, field.scale, is_plain_text(column));
}

Check check_of(const Property& field, const std::string& column) {
  if (field.name == "id") {
    return {formatted("from 1 to {} bytes long", limits::object_id_bytes),
            formatted("length(CAST({} AS BLOB)) BETWEEN 1 AND {}", column, limits::object_id_bytes)};
  }
  switch (field.kind) {
    case PropertyKind::number: return {"finite", formatted("abs({}) < 9e999", column)};
    case PropertyKind::boolean: return {"0 or 1", column + " IN (0, 1)"};
    case PropertyKind::decimal:
      return {formatted("a decimal({},{}) in plain digits", field.precision, field.scale), is_decimal(column, field)};
    case PropertyKind::date: return {"a date such as 2026-01-30", is_date(column)};
    case PropertyKind::datetime: return {"a time such as 2026-01-30 12:34:56.123456", is_datetime(column)};
    case PropertyKind::json: return {"JSON", formatted("json_valid({})", column)};
    default: return {};
  }
}

// The triggers that make direct SQL on the embedded location keep `version` and `updated`, guard its text, and capture
// changes.
//
// SQLite's triggers cannot alter a row on its way in. So one that must set the version runs a second UPDATE, lets that
// be captured, and then gives its entry the true row before: one change, not two.
//
// REPLACE removes a row without firing a trigger. So before an insert or a change of id, any row in the way is copied
// to `_tablecast_displaced`. The statement may yet be ignored, so the copy counts only for the triggers that fire after
// that same row.

constexpr std::string_view embedded_outbox_name = "_tablecast_outbox";

// "b0, b4, b1", for the side 'b' or 'a'.
std::string outbox_columns(char side, const Places& places) {
  std::vector<std::string> names;
  for (const auto place : places) names.push_back(formatted("{}{}", side, place));
  return join(names, ", ");
}

constexpr std::string_view triggers_named = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name";

// Starts the names of the text guards: the triggers that refuse text which is not UTF-8.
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

  SqlSession& database_;
  const ObjectTable& table_;
  bool captures_;
  std::string schema_;
  std::string before_;
  std::string after_;
  std::string displaced_;
};

bool lacks_text_guards(SqlSession& database) {
  const auto has = [&](std::string_view prefix) {
    return !database.select(formatted("{} GLOB '{}*'", triggers_named, prefix)).empty();
  };
  return has("_tablecast_") && !has(text_guard_prefix);
}

// The guards are slow, and our own values are checked already. A guard that reads only nulls does not fire.
void skip_text_guards(sqlite3* connection) {
  const auto authorize = [](void* /*state*/, int action, const char* /*table*/, const char* /*column*/,
                            const char* /*database*/, const char* trigger) {
    const bool is_guard = trigger != nullptr && std::string_view(trigger).starts_with(text_guard_prefix);
    return action == SQLITE_READ && is_guard ? SQLITE_IGNORE : SQLITE_OK;
  };
  sqlite3_set_authorizer(connection, authorize, nullptr);
}

bool has_users_triggers(SqlSession& database) {
  return !database.select(formatted("{} NOT GLOB '_tablecast_*'", triggers_named)).empty();
}

class EmbeddedLink final : public Link {
 public:
  EmbeddedLink(LinkPool& pool, Workload workload, const std::stop_token& stop) : Link(pool, stop) {
    const Path path = pool.settings.connection.get("path");
    create_folders(path.parent_path());
    auto database = std::make_unique<Database>(path, true, session().stop);
    database_ = database.get();
    sql_ = db::sqlite::session_on(std::move(database));
    sql_->select("PRAGMA journal_mode = WAL");
    sql_->select("PRAGMA journal_size_limit = 67108864");
    if (!has_users_triggers(*sql_)) skip_text_guards(database_->handle());
    if (workload == Workload::bulk) tune_for_bulk();
    if (workload == Workload::feed) {
      // It only trims, which can wait, and which a power cut may undo.
      sql_->select("PRAGMA busy_timeout = 20");
      sql_->select("PRAGMA synchronous = NORMAL");
    }
  }

  SqlSession& sql() override { return *sql_; }
  std::string summary() override { return "The embedded location is open"; }

  bool try_begin_writing() override {
    try {
      return Link::try_begin_writing();
    } catch (const Error& error) {
      if (!error.is_passing()) throw;
      return false;
    }
  }

  // The file has no other owner, and its writer has all of it. One prepared statement serves better than many.
  bool needs_writer_token() const override { return false; }
  std::string_view row_lock_clause() const override { return ""; }
  std::size_t ids_per_query() const override { return 1; }

  std::string outbox_name() const override { return std::string(embedded_outbox_name); }
  bool packs_outbox_rows() const override { return false; }
  std::optional<Path> trigger_capture_log() const override {
    if (!pool().settings.captures) return std::nullopt;
    return pool().settings.connection.get("path") + "-wal";
  }

  std::int64_t run(const std::string& statement, Row values) override {
    auto& prepared = prepare(statement);
    prepared.bind(values);
    prepared.step();
    return sqlite3_changes64(database_->handle());
  }

  void each(const std::string& query, Row values, const RowVisitor& visit) override {
    auto& prepared = prepare(query);
    prepared.bind(values);
    std::vector<Value> row(sqlite3_column_count(prepared.handle()));
    while (prepared.step()) {
      for (int i = 0; i < std::ssize(row); ++i) row[i] = prepared.value(i);
      visit(row);
    }
  }

  void insert(const std::string& target, std::size_t width, Row cells) override {
    auto& prepared = prepare("INSERT INTO " + target + " VALUES (" + markers(width) + ")");
    for (; !cells.empty(); cells = cells.subspan(width)) {
      prepared.bind(cells.first(width));
      prepared.step();
    }
  }

  // Decimals and times are text, which direct SQL may write in several ways.
  Pushdown pushdown(const Property& field) const override {
    const bool is_native = field.kind == PropertyKind::string || field.kind == PropertyKind::integer ||
                           field.kind == PropertyKind::number || field.kind == PropertyKind::boolean;
    return is_native ? Pushdown::sort : Pushdown::none;
  }

  std::string column_clause(const ObjectTable& table, std::size_t field) override {
    const auto& name = table.fields[field].name;
    const auto& column = table.quoted_columns[field];
    auto clause = table.columns[field].type.name;
    if (table.fields[field].required) clause += " NOT NULL";
    if (name == "version") clause += " DEFAULT 1";
    if (name == "created" || name == "updated") clause += formatted(" DEFAULT ({})", embedded_now);
    if (const auto check = check_of(table.fields[field], column); !check.rule.empty()) {
      clause += formatted(R"( CONSTRAINT "{} must be {}" CHECK ({} IS NULL OR {}))", name, check.rule, column,
                          check.condition);
    }
    return clause;
  }

  std::string_view table_options() override { return " STRICT"; }

  void remove_triggers() override {
    for (const auto& row : sql_->select(formatted("{} GLOB '_tablecast_*'", triggers_named))) {
      sql_->execute("DROP TRIGGER " + sql_->quoted(row[0]));
    }
    sql_->execute("DROP TABLE IF EXISTS _tablecast_displaced");
  }

  void add_triggers() override {
    const auto slots = pool().schemas.size();
    std::size_t last_place = 0;
    for (std::size_t slot = 0; slot < slots; ++slot) last_place = std::max(last_place, std::ranges::max(places(slot)));
    Places every_place(last_place + 1);
    std::ranges::iota(every_place, 0);
    sql_->execute(formatted("CREATE TABLE _tablecast_displaced (schema_name, {})", outbox_columns('b', every_place)));
    for (std::size_t slot = 0; slot < slots; ++slot) TableTriggers(*this, slot).add();
  }

  // REPLACE fires no trigger for the rows that it removes for a unique index of the user's.
  bool can_hide_removals() override {
    bool is_found = false;
    each("SELECT 1 FROM sqlite_schema WHERE type = 'index' AND sql LIKE 'CREATE UNIQUE %' LIMIT 1", {},
         [&](Row /*index*/) { is_found = true; });
    return is_found;
  }

 private:
  SqlColumn column_for(const Property& field) override {
    switch (field.kind) {
      case PropertyKind::integer:
      case PropertyKind::boolean: return {field.name, {Family::integer, "INTEGER"}};
      case PropertyKind::number: return {field.name, {Family::float64, "REAL"}};
      case PropertyKind::binary: return {field.name, {Family::binary, "BLOB"}};
      default: return {field.name, {Family::text, "TEXT"}};
    }
  }

  Statement& prepare(const std::string& text) {
    if (const auto found = statements_.find(text); found != statements_.end()) return found->second;
    if (statements_.size() >= kept_statements) statements_.clear();
    return statements_.try_emplace(text, *database_, text).first->second;
  }

  // The guards are for direct SQL. A bulk transaction's values are checked already, and it sets the versions itself.
  void tune_for_bulk() {
    sql_->select("PRAGMA cache_size = -131072");
    if (has_users_triggers(*sql_)) return;
    sql_->select("PRAGMA ignore_check_constraints = ON");
    if (!pool().settings.captures) sqlite3_db_config(database_->handle(), SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  }

  std::unique_ptr<SqlSession> sql_;
  Database* database_ = nullptr;  // The session's.
  std::unordered_map<std::string, Statement> statements_;
};

class EmbeddedKind final : public LocationKind {
 public:
  std::string_view connector() const override { return ""; }
  std::unique_ptr<Link> connect(LinkPool& pool, Workload workload, const std::stop_token& stop) const override {
    return std::make_unique<EmbeddedLink>(pool, workload, stop);
  }
  std::shared_ptr<const connect::ChangeFeed> feed(std::shared_ptr<LinkPool> pool) const override {
    return outbox_feed(std::move(pool));
  }

  std::string owner(const LocationSettings& /*settings*/) const override { return "embedded"; }
  bool exists(const LocationSettings& settings) const override {
    return std::filesystem::exists(settings.connection.get("path"));
  }
  bool outlives_dataset() const override { return false; }
  bool lacks_triggers(LinkPool& pool) const override {
    return lacks_text_guards(pool.connect(Workload::objects)->sql());
  }
};

}  // namespace

const LocationKind& embedded_kind() {
  static const EmbeddedKind kind;
  return kind;
}

}  // namespace tablecast::dataset
