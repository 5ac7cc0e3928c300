// A location on PostgreSQL.
#include "db/postgres/postgres.h"

#include "base/encoding.h"
#include "base/limits.h"
#include "base/log.h"
#include "connectors/cdc/postgres/feed.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/server_link.h"
#include "db/postgres/types.h"
#include "db/table_plan.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::string_view revise_function = R"(CREATE FUNCTION _tablecast_revise() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN NEW.version := OLD.version + 1; NEW.updated := now(); RETURN NEW; END')";

// NaN counts as greater than infinity.
std::string check_of(const Property& field, const std::string& column) {
  if (field.name == "id") return formatted("octet_length(id) BETWEEN 1 AND {}", limits::object_id_bytes);
  switch (field.kind) {
    case PropertyKind::number: return formatted("abs({}) < 'Infinity'", column);
    case PropertyKind::decimal: return column + " <> 'NaN'";
    case PropertyKind::date: return column + " BETWEEN '0001-01-01' AND '9999-12-31'";
    case PropertyKind::datetime: return column + " BETWEEN '0001-01-01 00:00Z' AND '9999-12-31 23:59:59.999999Z'";
    default: return "";
  }
}

class PostgresLink final : public ServerLink {
 public:
  PostgresLink(LinkPool& pool, const std::stop_token& stop) : ServerLink(pool, db::postgres::driver(), stop) {
    // Other encodings lack characters, and order the rest differently.
    const auto encoding = ServerLink::sql().select("SHOW server_encoding").at(0).at(0);
    if (encoding != "UTF8" && encoding != "SQL_ASCII") {
      fail(Code::invalid, "A location needs a database whose encoding is UTF8, and this one's is {}", encoding);
    }
  }

  Pushdown pushdown(const Property& field) const override {
    return field.kind == PropertyKind::binary || field.kind == PropertyKind::json ? Pushdown::none : Pushdown::sort;
  }
  std::string_view null_order(bool descending) const override { return descending ? " NULLS LAST" : " NULLS FIRST"; }

  std::string column_clause(const ObjectTable& table, std::size_t field) override {
    const auto& name = table.fields[field].name;
    auto clause = type_clause(table.columns[field]);
    if (table.fields[field].required) clause += " NOT NULL";
    if (name == "version") clause += " DEFAULT 1";
    if (name == "created" || name == "updated") return clause + " DEFAULT now()";
    const auto check = check_of(table.fields[field], table.quoted_columns[field]);
    return check.empty() ? clause : formatted("{} CHECK ({})", clause, check);
  }

  // Behind a pooler, the next transaction may get another session. Files may be slow to come meanwhile.
  bool begin_staging() override {
    run(std::string(sql().dialect().begin_writing));
    run("SET LOCAL idle_in_transaction_session_timeout = 0");
    return true;
  }

  void add_triggers() override {
    if (sql().select("SELECT to_regprocedure('_tablecast_revise()')")[0][0].empty()) run(std::string(revise_function));
    for (std::size_t slot = 0; slot < pool().schemas.size(); ++slot) {
      const auto& name = table(slot).quoted_name;
      const auto found = sql().select(formatted(
          "SELECT 1 FROM pg_catalog.pg_trigger WHERE tgrelid = to_regclass({}) AND tgname = '_tablecast_revise'",
          sql().literal(name)));
      if (!found.empty()) continue;
      run(
          formatted("CREATE TRIGGER _tablecast_revise BEFORE UPDATE ON {} FOR EACH ROW "
                    "WHEN (NEW.version = OLD.version) EXECUTE FUNCTION _tablecast_revise()",
                    name));
    }
  }

 private:
  SqlColumn column_for(const Property& field) override {
    auto column = usual_column(field);
    if (field.kind == PropertyKind::string) column.collation = "\"C\"";
    // jsonb would reorder its keys.
    if (field.kind == PropertyKind::json) column.type = {Family::json, "json", db::postgres::oid::json};
    return column;
  }

  std::string bytes_literal(std::string_view bytes) const override { return "'\\x" + to_hex(bytes) + "'"; }
};

class PostgresLog final : public LocationLog {
 public:
  void check(const connect::Session& session, const std::string& name) const override {
    connect::postgres::check_capture(session, name);
  }

  std::unique_ptr<connect::ChangeFeed> feed(std::vector<TableName> tables, const std::string& name,
                                            const std::string& until) const override {
    return connect::postgres::make_feed({.tables = std::move(tables),
                                         .slot = name,
                                         .publication = name,
                                         .mirror = true,
                                         .loads_new_tables = false,
                                         .until = until});
  }

  void report_unreleased(const Error& error, const std::string& name) const override {
    log_error(
        formatted("A dataset no longer captures, but its replication slot still holds back the log: {}. Run: "
                  "SELECT pg_drop_replication_slot('{}');",
                  error.what(), name));
  }
};

class PostgresKind final : public LocationKind {
 public:
  std::string_view connector() const override { return "postgres:PostgresDest"; }
  std::unique_ptr<Link> connect(LinkPool& pool, Workload /*workload*/, const std::stop_token& stop) const override {
    return std::make_unique<PostgresLink>(pool, stop);
  }
  std::shared_ptr<const connect::ChangeFeed> feed(std::shared_ptr<LinkPool> pool) const override {
    return log_feed(std::move(pool));
  }
  const LocationLog* log() const override { return &log_; }
  bool is_server() const override { return true; }

 private:
  PostgresLog log_;
};

}  // namespace

const LocationKind& postgres_kind() {
  static const PostgresKind kind;
  return kind;
}

}  // namespace tablecast::dataset
