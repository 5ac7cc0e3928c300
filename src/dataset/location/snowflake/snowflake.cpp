// A location on Snowflake.
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/text.h"
#include "dataset/location/link.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox_feed.h"
#include "dataset/location/server_link.h"
#include "dataset/location/snowflake/packed_sql.h"
#include "dataset/location/snowflake/sessions.h"
#include "dataset/location/snowflake/streams.h"
#include "dataset/location/state_table.h"
#include "dataset/location/stored_row.h"
#include "db/snowflake/client.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"
#include "value/convert.h"
#include "value/value_text.h"

namespace tablecast::dataset {
namespace snowflake {
namespace {

using namespace db;
using db::snowflake::from_text;
using db::snowflake::text_literal;

constexpr std::string_view for_update = " FOR UPDATE";

// A transaction's changes to the objects of one table. No row can be locked while it is read, so they are written only
// where each row is still as it was seen. That takes one MERGE, however many they are.
class PendingEdits {
 public:
  // `packed` is the object as packed_sql gave it. An object that was not seen must not exist. False if the id
  // was seen before: Snowflake enforces no keys.
  bool see(std::string_view id, std::string_view packed) { return seen_.emplace(id, content_hash(packed)).second; }

  // `object` is empty for a removal.
  void set(std::string_view id, Row object) { objects_[std::string(id)] = OwnedRow(object); }

  // Nothing if no row changes.
  std::optional<Step> step(const ObjectTable& table) const {
    std::vector<std::string> rows;
    for (const auto& [id, kept] : objects_) {
      const auto object = kept.row();
      const auto seen = seen_.find(id);
      if (seen == seen_.end() && object.empty()) continue;
      auto row = formatted("('{}', {}, {}", seen == seen_.end() ? "" : seen->second, object.empty(), text_literal(id));
      for (std::size_t field = 1; field < table.fields.size(); ++field) {
        const bool is_null = object.empty() || object[field].is_null();
        std::string text;
        if (!is_null) append_text(text, object[field]);
        row += ", " + (is_null ? "CAST(NULL AS VARCHAR)" : text_literal(text));
      }
      rows.push_back(row + ")");
    }
    if (rows.empty()) return std::nullopt;

    std::vector<std::string> names;
    std::vector<std::string> values;
    std::vector<std::string> assignments;
    for (std::size_t field = 0; field < table.fields.size(); ++field) {
      names.push_back(formatted("v{}", field));
      values.push_back(from_text("s." + names.back(), table.columns[field].type));
      if (field > 0) assignments.push_back(formatted("{} = {}", table.quoted_columns[field], values.back()));
    }
    const auto is_as_seen = formatted("SHA2({}, 256) = s.seen", packed_sql(table, "t."));
    return Step{formatted("MERGE INTO {0} AS t USING (SELECT * FROM (VALUES {1}) AS given (seen, removes, {2})) AS s "
                          "ON t.id = s.v0 WHEN MATCHED AND s.removes AND {3} THEN DELETE "
                          "WHEN MATCHED AND {3} THEN UPDATE SET {4} "
                          "WHEN NOT MATCHED AND s.seen = '' THEN INSERT ({5}) VALUES ({6})",
                          table.quoted_name, join(rows, ", "), join(names, ", "), is_as_seen, join(assignments, ", "),
                          join(table.quoted_columns, ", "), join(values, ", ")),
                formatted("= {}", rows.size())};
  }

 private:
  std::map<std::string, std::string, std::less<>> seen_;  // Hashes, by id.
  std::map<std::string, OwnedRow, std::less<>> objects_;
};

Driver driver_for(const LinkPool& pool, Workload workload) {
  for (const auto* field : {"stage", "ledger"}) {
    if (pool.settings.connection.find(field)) fail(Code::invalid, "'{}' has no use in a location", field);
  }
  return {.open = [&pool, workload](const connect::Session& session) -> std::unique_ptr<SqlSession> {
    if (workload == Workload::bulk) return std::make_unique<BulkSession>(session, name_prefix(pool, "work"));
    return std::make_unique<DeferringSession>(session);
  }};
}

class SnowflakeLink final : public ServerLink {
 public:
  SnowflakeLink(LinkPool& pool, Workload workload, const std::stop_token& stop)
      : ServerLink(pool, driver_for(pool, workload), stop),
        workload_(workload),
        database_(dynamic_cast<DeferringSession&>(ServerLink::sql())) {}

  using ServerLink::run;
  std::int64_t run(const std::string& statement, Row values) override {
    if (statement == "COMMIT" || statement == "ROLLBACK") {
      for (const auto& [slot, edits] : std::exchange(edits_, {})) {
        if (auto step = edits.step(table(slot))) database_.defer(std::move(*step));
      }
      as_of_.clear();
      reads_at_streams_ = false;
    }
    return ServerLink::run(statement, values);
  }

  void read_objects(std::size_t slot, const std::string& rest, Row values, const RowVisitor& visit) override {
    const auto& read = table(slot);
    const bool will_write = rest.ends_with(for_update);
    const auto source = reads_at_streams_ ? Streams(*this).table_at_offset(slot) : read.quoted_name + as_of_;
    const auto query = formatted("SELECT {} FROM {} {}", packed_sql(read, ""), source,
                                 rest.substr(0, rest.size() - (will_write ? for_update.size() : 0)));
    const auto visit_object = object_visitor(read, visit);
    Arena arena;
    each(query, values, [&](Row row) {
      arena.clear();
      const auto object = unpacked(to_bytes(row[0]), arena);
      if (will_write && !edits_[slot].see(to_bytes(object[0]), to_bytes(row[0]))) {
        fail(Code::conflict, "The table {} has several rows with the id {}. Remove all but one by SQL", read.name.name,
             shown(object[0]));
      }
      visit_object(object);
    });
  }

  // A capturing feed must see each table as its stream left it. A row that came later, and went before the next
  // capture, would never be reported gone.
  void begin_snapshot() override {
    reads_at_streams_ = workload_ == Workload::feed && pool().settings.captures;
    if (reads_at_streams_) return;
    const auto moment = database_.select("SELECT TO_VARCHAR(CURRENT_TIMESTAMP(), 'YYYY-MM-DD HH24:MI:SS.FF9 TZHTZM')");
    as_of_ = formatted(" AT(TIMESTAMP => {}::TIMESTAMP_TZ)", database_.literal(moment.at(0).at(0)));
  }
  std::string_view as_of() const override { return as_of_; }

  bool defers_edit(std::size_t slot, std::string_view id, Row object) override {
    edits_[slot].set(id, object);
    return true;
  }

  // The row is taken at once, which bars any earlier transaction that is still on its way. This one then commits only
  // if it still has the row.
  bool become_writer(const std::string& token) override {
    if (database_.client().execute(set_writer("open:" + token, "%")) == 0) return false;
    database_.close_with({set_writer(token, "open:" + token), "> 0"});
    return true;
  }

  std::optional<std::string> last_writer() override {
    database_.client().execute(set_writer("barred", "open:%"));
    return StateTable(*this).get(state::writer);
  }

  Pushdown pushdown(const Property& field) const override {
    return field.kind == PropertyKind::binary || field.kind == PropertyKind::json ? Pushdown::none : Pushdown::sort;
  }
  std::string_view null_order(bool descending) const override { return descending ? " NULLS LAST" : " NULLS FIRST"; }

  std::string column_clause(const ObjectTable& table, std::size_t field) override {
    const auto& name = table.fields[field].name;
    const auto& type = table.columns[field].type.name;
    auto clause = type;
    if (name == "version") clause += " DEFAULT 1";
    if (name == "created" || name == "updated") clause += formatted(" DEFAULT CAST(CURRENT_TIMESTAMP() AS {})", type);
    return table.fields[field].required ? clause + " NOT NULL" : clause;
  }

  // Snowflake has no triggers, so a direct UPDATE must raise `version` itself.
  void add_triggers() override {
    run("COMMIT");
    Streams(*this).align();
  }

  // A stream that holds a null of a column cannot be read once that column is NOT NULL.
  void before_requiring(std::size_t slot, std::span<const std::size_t> absent) override {
    run("COMMIT");
    Streams(*this).drain_early(slot, absent);
  }

  void release() override {
    Streams(*this).drop_all();
    drop_work_tables(database_.client(), name_prefix(pool(), "work"));
  }

 private:
  std::string set_writer(const std::string& value, const std::string& like) {
    return formatted("UPDATE _tablecast_state SET value = '{}' WHERE owner = {} AND name = '{}' AND value LIKE '{}'",
                     value, database_.literal(pool().owner), state::writer, like);
  }

  std::string name_in_statements(const TableName& table) override {
    auto* bulk = dynamic_cast<BulkSession*>(&database_);
    return bulk != nullptr ? bulk->copy_of(database_.quoted(table)) : database_.quoted(table);
  }

  // JSON is kept as text, as a VARIANT would reorder its keys.
  SqlColumn column_for(const Property& field) override {
    auto column = usual_column(field);
    if (field.kind == PropertyKind::datetime) column.type.name = "TIMESTAMP_LTZ(6)";
    if (field.kind == PropertyKind::integer) column.type.name = "NUMBER(19,0)";
    if (field.name == "id") column.type.name = formatted("VARCHAR({})", limits::object_id_bytes);
    return column;
  }

  std::string bytes_literal(std::string_view bytes) const override {
    return from_text(formatted("'{}'", to_hex(bytes)), {Family::binary});
  }

  Workload workload_;
  DeferringSession& database_;
  std::map<std::size_t, PendingEdits> edits_;
  std::string as_of_;
  bool reads_at_streams_ = false;
};

// Each follow() is one capture, since a dataset on Snowflake always has a captureInterval.
class StreamFeed final : public connect::ChangeFeed {
 public:
  explicit StreamFeed(std::shared_ptr<LinkPool> pool) : pool_(std::move(pool)), outbox_(outbox_feed(pool_)) {}

  std::size_t slots() const override { return outbox_->slots(); }
  connect::FeedShape shape() const override { return outbox_->shape(); }

  void follow(const connect::Session& session, const connect::FeedStart& start,
              connect::ChangeSink& sink) const override {
    try {
      auto link = pool_->connect(Workload::objects, session.stop);
      auto guard = pool_->write_lock.acquire(link->session().stop);
      Streams(*link).check(start.snapshot);
      WriteTransaction transaction(std::move(guard), std::move(link), made_by_unknown);
      Streams(transaction.link()).drain();
      transaction.commit();
    } catch (const Error& error) {
      throw pool_->redacted(error);
    }
    outbox_->follow(session, start, sink);
  }

  // The streams go with the dataset: see Location::release.
  void release(const connect::Session& /*session*/, const std::string& /*notes*/) const override {}

 private:
  std::shared_ptr<LinkPool> pool_;
  std::shared_ptr<const connect::ChangeFeed> outbox_;
};

class SnowflakeKind final : public LocationKind {
 public:
  std::string_view connector() const override { return "snowflake:SnowflakeDest"; }
  std::unique_ptr<Link> connect(LinkPool& pool, Workload workload, const std::stop_token& stop) const override {
    return std::make_unique<SnowflakeLink>(pool, workload, stop);
  }
  std::shared_ptr<const connect::ChangeFeed> feed(std::shared_ptr<LinkPool> pool) const override {
    if (!pool->settings.captures) return outbox_feed(std::move(pool));
    return std::make_shared<StreamFeed>(std::move(pool));
  }
};

}  // namespace
}  // namespace snowflake

const LocationKind& snowflake_kind() {
  static const snowflake::SnowflakeKind kind;
  return kind;
}

}  // namespace tablecast::dataset
