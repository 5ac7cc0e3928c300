#include "dataset/location/snowflake/sessions.h"

#include "base/log.h"
#include "base/text.h"
#include "db/snowflake/bound_rows.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"
#include "value/value_text.h"

namespace tablecast::dataset::snowflake {

using namespace db;
using namespace db::snowflake;

namespace {

// Ids and strings compare by their bytes, whatever the schema's default. Its users write names without quotes, and so
// reach only those in upper case.
constexpr Dialect dialect_of_snowflake({.transactional_ddl = false,
                                        .defers_writes = true,
                                        .table_options = " DEFAULT_DDL_COLLATION = ''",
                                        .begin_writing = "BEGIN",
                                        .fold_name = db::snowflake::folded});

}  // namespace

DeferringSession::DeferringSession(const connect::Session& session)
    : SqlSession(dialect_of_snowflake), client_(session) {}

std::string DeferringSession::literal(std::string_view text) const { return text_literal(text); }

std::int64_t DeferringSession::execute(const std::string& statement) {
  if (statement == "BEGIN") {
    is_in_transaction_ = true;
  } else if (statement == "COMMIT" || statement == "ROLLBACK") {
    end_transaction(statement == "COMMIT");
  } else if (statement.starts_with("CREATE") || statement.starts_with("ALTER") || statement.starts_with("DROP")) {
    end_transaction(true);
    client_.execute(statement);
  } else if (is_in_transaction_) {
    defer({statement});
  } else {
    return client_.execute(statement);
  }
  return 0;
}

void DeferringSession::end_transaction(bool commits) {
  is_in_transaction_ = false;
  auto steps = std::exchange(steps_, {});
  const auto last = std::exchange(last_step_, std::nullopt);
  if (!commits || steps.empty()) return;
  if (last) steps.push_back(*last);
  client_.transact(steps);
}

std::optional<TableInfo> DeferringSession::describe(const TableName& table) {
  return describe_table(client_, quoted(table));
}

SqlColumn DeferringSession::new_column(const std::string& name, const SqlType& ideal,
                                       std::size_t /*key_columns*/) const {
  return column_to_create(name, ideal);
}

std::string DeferringSession::retype_statement(const TableName& table, const SqlColumn& column) {
  return formatted("ALTER TABLE {} ALTER COLUMN {} SET DATA TYPE {}", quoted(table), quoted(column.name),
                   column.type.name);
}

// Snowflake promises only not to repeat a statement that has ended, so a request that was sent again is checked.
void DeferringSession::load(const TableName& table, std::span<const SqlColumn> columns, const RowFeed& feed) {
  const auto name = prepared(" " + table.name);
  const auto count = [&] { return parse_integer(client_.select("SELECT COUNT(*) FROM " + name).at(0).at(0)).value(); };
  auto expected = count();
  insert_bound_rows(client_, name, columns, [&] {
    const auto row = feed();
    expected += row.empty() ? 0 : 1;
    return row;
  });
  if (count() != expected) fail(Code::unavailable, "Snowflake staged another number of rows than were sent");
}

void DeferringSession::read(const BoundQuery& query, RowSink& sink) {
  const auto spelled = [&](std::size_t number) {
    const auto& value = query.values[number - 1];
    std::string text;
    append_text(text, value);
    if (value.is_null()) return std::string("NULL");
    if (value.as<double>()) return formatted("CAST('{}' AS FLOAT)", text);
    if (value.as<Bytes>()) return from_text(literal(text), {Family::binary});
    return value.as<Integer>() || value.as<Decimal>() || value.as<bool>() ? text : literal(text);
  };
  bool has_started = false;
  client_.read(prepared(query.text(spelled)), [&](Row row) {
    if (!std::exchange(has_started, true)) sink.start(Schema(row.size(), {.type = {TypeKind::string}}));
    sink.add([&](std::size_t column, Arena& /*arena*/) { return row[column]; });
  });
}

BulkSession::BulkSession(const connect::Session& session, std::string prefix)
    : DeferringSession(session), prefix_(std::move(prefix)) {
  drop_work_tables(client(), prefix_);
}

BulkSession::~BulkSession() {
  try {
    drop_work_tables(client(), prefix_);
  } catch (...) {
    log_error(formatted("The tables {}* stay in Snowflake until the next bulk transaction: {}", prefix_,
                        to_string(current_error().code())));
  }
}

// The last underscore keeps one name from starting another.
std::string BulkSession::copy_of(const std::string& table) {
  auto copy = formatted("{}copy_{}_", prefix_, originals_.size());
  originals_[copy] = table;
  return copy;
}

// A bulk transaction names its temporary tables tablecast_<something>. The names of its users come in upper case.
std::string BulkSession::prepared(const std::string& text) {
  for (const auto& [copy, original] : originals_) {
    if (!text.contains(copy) || !cloned_.insert(copy).second) continue;
    client().execute(formatted("CREATE TRANSIENT TABLE {} CLONE {}", copy, original));
  }
  return replace_all(replace_all(text, "CREATE TEMPORARY ", "CREATE TRANSIENT "), " tablecast_", " " + prefix_);
}

std::int64_t BulkSession::execute(const std::string& statement) {
  const auto rehearsed = prepared(statement);
  auto real = rehearsed;
  for (const auto& [copy, original] : originals_) real = replace_all(real, copy, original);
  if (!is_in_transaction() || real == rehearsed) return DeferringSession::execute(rehearsed);
  const auto rows = client().execute(rehearsed);
  defer({real, formatted("= {}", rows)});
  return rows;
}

void drop_work_tables(Client& client, const std::string& prefix) {
  const auto& account = client.account();
  for (auto& table : client.show(formatted("SHOW TERSE TABLES LIKE '{}%' IN SCHEMA {}.{}", prefix,
                                           quoted_name(account.database), quoted_name(account.schema)))) {
    client.execute("DROP TABLE IF EXISTS " + quoted_name(table["name"]));
  }
}

}  // namespace tablecast::dataset::snowflake
