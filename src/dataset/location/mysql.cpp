// A location on MySQL or MariaDB.
#include "db/mysql/mysql.h"

#include "base/encoding.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/cdc/mysql/feed.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/server_link.h"
#include "db/table_plan.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::string_view revise_trigger = R"(CREATE TRIGGER {} BEFORE UPDATE ON {} FOR EACH ROW SET
  NEW.updated = IF(NEW.version = OLD.version, UTC_TIMESTAMP(6), NEW.updated),
  NEW.version = IF(NEW.version = OLD.version, OLD.version + 1, NEW.version))";

std::string check_of(const Property& field, const std::string& column) {
  if (field.name == "id") return formatted("LENGTH(id) BETWEEN 1 AND {}", limits::object_id_bytes);
  switch (field.kind) {
    case PropertyKind::boolean: return column + " IN (0, 1)";
    case PropertyKind::date:
    case PropertyKind::datetime: return formatted("YEAR({0}) > 0 AND MONTH({0}) > 0 AND DAYOFMONTH({0}) > 0", column);
    case PropertyKind::json: return formatted("JSON_VALID({})", column);
    default: return "";
  }
}

// Earlier ones have no collation that keeps "a" and "a " apart, or do not enforce checks.
void check_version(const std::string& version) {
  const bool is_mariadb = version.contains("MariaDB");
  std::vector<std::int64_t> numbers;
  for (const auto part : split(split(version, "-").front(), ".")) numbers.push_back(parse_integer(part).value_or(0));
  if (numbers < (is_mariadb ? std::vector<std::int64_t>{10, 5} : std::vector<std::int64_t>{8, 0, 17})) {
    fail(Code::invalid, "A location needs MySQL 8.0.17 or MariaDB 10.5 or later, and this server is {}", version);
  }
}

class MysqlLink final : public ServerLink {
 public:
  MysqlLink(LinkPool& pool, const std::stop_token& stop) : ServerLink(pool, db::mysql::driver(), stop) {
    check_version(ServerLink::sql().select("SELECT VERSION()").at(0).at(0));
  }

  // ORDER BY looks only at the start of a long text.
  Pushdown pushdown(const Property& field) const override {
    if (field.kind == PropertyKind::binary || field.kind == PropertyKind::json) return Pushdown::none;
    return field.kind == PropertyKind::string && field.name != "id" ? Pushdown::filter : Pushdown::sort;
  }

  std::string column_clause(const ObjectTable& table, std::size_t field) override {
    const auto& name = table.fields[field].name;
    auto clause = type_clause(table.columns[field]);
    if (table.fields[field].required) clause += " NOT NULL";
    if (name == "version") clause += " DEFAULT 1";
    // CURRENT_TIMESTAMP would be in the writer's own time zone.
    if (name == "created" || name == "updated") return clause + " DEFAULT (UTC_TIMESTAMP(6))";
    const auto check = check_of(table.fields[field], table.quoted_columns[field]);
    return check.empty() ? clause : formatted("{} CHECK ({})", clause, check);
  }

  std::string nullability_clause(const ObjectTable& table, std::size_t field) override {
    return formatted("MODIFY {} {}", table.quoted_columns[field], column_clause(table, field));
  }

  void add_triggers() override {
    for (std::size_t slot = 0; slot < pool().schemas.size(); ++slot) add_trigger(table(slot));
  }

 private:
  // With the binary log on, only an administrator may create a trigger, unless the server says otherwise. Many cannot
  // get that right, and all but direct UPDATEs works without it.
  void add_trigger(const ObjectTable& table) {
    const auto name = "_tablecast_revise_" + content_hash(table.name.name).substr(0, 16);
    const auto found = sql().select(formatted(
        "SELECT 1 FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND trigger_name = '{}'", name));
    try {
      if (found.empty()) run(formatted(revise_trigger, name, table.quoted_name));
    } catch (const SqlError& error) {
      if (error.is_passing()) throw;
      log_error(
          formatted("A direct UPDATE of {} must raise 'version' itself, as MySQL refused the trigger for that: {}",
                    table.name.name, pool().redacted(error).what()));
    }
  }

  // JSON is kept as text, as MySQL's own type would reorder its keys and round its numbers.
  SqlColumn column_for(const Property& field) override {
    constexpr int most_decimals = 30;
    if (field.scale > most_decimals) {
      fail(Code::invalid, "Property '{}' cannot be a {}: MySQL keeps at most {} decimals", field.name, type_text(field),
           most_decimals);
    }
    if (field.kind != PropertyKind::string && field.kind != PropertyKind::json) return usual_column(field);
    auto key = sql().new_column(field.name, {.family = Family::text, .most_characters = limits::object_id_bytes}, 1);
    if (field.name != "id") key.type = usual_column(field).type;
    return key;
  }

  std::string bytes_literal(std::string_view bytes) const override { return "X'" + to_hex(bytes) + "'"; }
};

class MysqlLog final : public LocationLog {
 public:
  void check(const connect::Session& session, const std::string& /*name*/) const override {
    connect::check_mysql_feed(session);
  }

  std::unique_ptr<connect::ChangeFeed> feed(std::vector<TableName> tables, const std::string& /*name*/,
                                            const std::string& until) const override {
    return connect::mysql_feed({.tables = std::move(tables),
                                .start_from = connect::MysqlFeedOptions::Start::tail,
                                .shape = connect::FeedShape::mirror,
                                .until = until});
  }
};

class MysqlKind final : public LocationKind {
 public:
  std::string_view connector() const override { return "mysql:MySQLDest"; }
  std::unique_ptr<Link> connect(LinkPool& pool, Workload /*workload*/, const std::stop_token& stop) const override {
    return std::make_unique<MysqlLink>(pool, stop);
  }
  std::shared_ptr<const connect::ChangeFeed> feed(std::shared_ptr<LinkPool> pool) const override {
    return log_feed(std::move(pool));
  }
  const LocationLog* log() const override { return &log_; }
  bool is_server() const override { return true; }

 private:
  MysqlLog log_;
};

}  // namespace

const LocationKind& mysql_kind() {
  static const MysqlKind kind;
  return kind;
}

}  // namespace tablecast::dataset
