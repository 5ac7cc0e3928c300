#include "db/ledger.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecast::db {

connect::ConnectionField ledger_field() {
  return {.name = "ledger", .example = std::string(default_ledger), .help = "The table that records each delivery"};
}

std::string subscriber_of(const connect::Delivery& delivery) {
  return delivery.facts.collection + "/" + delivery.facts.function;
}

void fail_as_ahead(std::string_view ledger, std::string_view number, std::string_view written_at,
                   const connect::DeliveryMark& mark) {
  fail(
      Code::diverged,
      "The ledger '{}' is ahead of this server: it holds delivery {}, of {}, and the server knows of only {}. Its data "
      "folder may have been restored or copied. Compare the destination with what is pending, then go on with "
      "'tablecast fn state --new-history'",
      ledger, number, written_at, mark.number - 1);
}

std::vector<connect::ConnectionField> Ledger::fields() {
  return {ledger_field(),
          {.name = "delivery",
           .example = "exactly_once",
           .help = "exactly_once, or at_least_once, which needs no ledger but may repeat a batch after a crash"}};
}

std::optional<TableName> Ledger::table_of(const Connection& connection) {
  const auto guarantee = connection.find("delivery").value_or("exactly_once");
  const auto table = connection.find("ledger");
  if (guarantee == "exactly_once") return TableName::parse(table.value_or(std::string(default_ledger)));
  if (guarantee != "at_least_once") {
    fail(Code::invalid, "'delivery' must be exactly_once or at_least_once, not '{}'", guarantee);
  }
  if (table) fail(Code::invalid, "'ledger' has no use with 'delivery: at_least_once'");
  return std::nullopt;
}

Ledger Ledger::of_intent(WriteDialect& dialect, const Connection& connection, const std::string& notes) {
  auto table = table_of(connection).value();
  bool is_same_catalog = true;
  if (!notes.empty()) {
    const Json named = parse_json(notes);
    table = {named.at("schema"), named.at("table")};
    is_same_catalog = named.at("catalog") == dialect.catalog_name();
  }
  if (!is_same_catalog || !dialect.database().describe(table)) {
    fail(Code::invalid,
         "The ledger '{}', which would say so, is gone or out of this login's reach. Put back the ledger or the login. "
         "Or look at the destination, and say what happened with 'tablecast fn state --settle'",
         table.shown());
  }
  return {dialect, std::move(table)};
}

std::string Ledger::notes() const {
  const auto table = dialect_.qualified(table_);
  return to_text(Json{{"catalog", dialect_.catalog_name()}, {"schema", table.schema}, {"table", table.name}});
}

std::string Ledger::creation() const {
  return formatted(
      "CREATE TABLE {} (id VARCHAR(64) NOT NULL PRIMARY KEY, folder VARCHAR(32) NOT NULL, history VARCHAR(32) NOT "
      "NULL, number BIGINT NOT NULL, state VARCHAR(16) NOT NULL, writer VARCHAR(160) NOT NULL, "
      "written_at VARCHAR(32) NOT NULL){}",
      database_.quoted(table_), database_.dialect().table_options);
}

void Ledger::fail_to_create(const Error& error) const {
  if (error.is_passing()) throw error;
  fail(Code::invalid,
       "The delivery ledger '{}' cannot be created: {}. In the connection, name another table as 'ledger', or choose "
       "'delivery: at_least_once'. Or have it created, and grant SELECT, INSERT and DELETE on it: {}",
       table_.shown(), error.what(), creation());
}

void Ledger::create_if_missing() {
  if (database_.describe(table_)) return;
  try {
    database_.execute(creation());
  } catch (const SqlError& error) {
    if (!database_.describe(table_)) fail_to_create(error);  // Unless another subscriber was quicker.
  }
}

std::string Ledger::rehearse() {
  const auto writing = insertion(DeliveryId::random().text, {}, "aborted", "");
  // It needs the right to read, and has no result.
  const auto reading = formatted("INSERT INTO {0} SELECT * FROM {0} WHERE 1 = 0", database_.quoted(table_));
  if (database_.describe(table_)) {
    at_place(formatted("The ledger '{}' cannot be used", table_.shown()),
             [&] { dialect_.rehearse(std::nullopt, {writing, reading}); });
    return formatted("The ledger '{}' exists", table_.shown());
  }
  try {
    dialect_.rehearse(creation(), {writing, reading});
  } catch (const SqlError& error) {
    fail_to_create(error);
  }
  return formatted("The first delivery will create the ledger '{}'", table_.shown());
}

void Ledger::refuse_if_ahead(const connect::DeliveryMark& mark) {
  const auto ahead = database_.select(formatted(
      "SELECT number, written_at FROM {} WHERE history = {} AND state = 'delivered' AND number >= {} AND id <> {}",
      database_.quoted(table_), database_.literal(mark.history.text), mark.number, database_.literal(mark.id.text)));
  if (ahead.empty()) return;
  fail_as_ahead(table_.shown(), ahead.back()[0], ahead.back()[1], mark);
}

void Ledger::record(const connect::Delivery& delivery) {
  if (!insert(delivery.mark.id.text, delivery.mark, "delivered", subscriber_of(delivery))) {
    fail(Code::unavailable, "The ledger shows that this attempt was given up");
  }
  refuse_if_ahead(delivery.mark);
  remove_earlier_rows(delivery.mark);
}

std::string Ledger::slot_row_id(const connect::Delivery& delivery, const TableName& slot) const {
  return content_hash(delivery.facts.run.text + delivery.mark.history.text + database_.quoted(slot));
}

bool Ledger::claim_slot(const connect::Delivery& delivery, const TableName& slot) {
  return insert(slot_row_id(delivery, slot), delivery.mark, "partial", subscriber_of(delivery));
}

void Ledger::refuse_if_half_written(const connect::Delivery& delivery, const DestinationOptions& options) {
  // The other modes leave a table the same if they write a batch twice.
  if (options.targets.front().mode != WriteMode::append) return;
  const bool commits_apart = !options.transactional && options.targets.size() > 1;
  for (const auto& row : database_.select(
           formatted("SELECT id, written_at FROM {} WHERE history = {} AND state = 'partial' AND number = {}",
                     database_.quoted(table_), database_.literal(delivery.mark.history.text), delivery.mark.number))) {
    const auto is_own = [&](const Target& target) { return slot_row_id(delivery, target.table) == row[0]; };
    if (commits_apart && std::ranges::any_of(options.targets, is_own)) continue;
    fail(Code::diverged,
         "At {}, a run appended to some of the tables and failed before the rest, so this run would repeat those rows. "
         "Delete them, or move the cursors past that batch. Then go on with 'tablecast fn state --new-history'",
         row[1]);
  }
}

std::string Ledger::table_row_id(std::string_view kind, const TableName& table) const {
  return content_hash(formatted("{} {}", kind, database_.quoted(table)));
}

std::optional<std::string> Ledger::writer_in_row(const std::string& id) {
  const auto rows = database_.select(
      formatted("SELECT writer FROM {} WHERE id = {}", database_.quoted(table_), database_.literal(id)));
  return rows.empty() ? std::nullopt : std::optional(rows[0][0]);
}

std::optional<DeliveryId> Ledger::last_sync(const TableName& table) {
  return writer_in_row(table_row_id("sync", table)).transform([](const auto& id) { return DeliveryId{id}; });
}

// The row belongs to no history, so that it outlives the rows of later deliveries that leave this table alone.
void Ledger::record_sync(const TableName& table, const std::optional<DeliveryId>& before,
                         const connect::DeliveryMark& mark) {
  const auto id = table_row_id("sync", table);
  if (before) {
    database_.execute(formatted("DELETE FROM {} WHERE id = {} AND writer = {}", database_.quoted(table_),
                                database_.literal(id), database_.literal(before->text)));
  }
  if (!insert(id, {.folder = mark.folder, .number = mark.number}, "synced", mark.id.text)) {
    fail(Code::unavailable, "Another subscriber is syncing the same table");
  }
}

void Ledger::record_writer(const TableName& table, const connect::Delivery& delivery) {
  if (writer_of(table)) return;
  insert(table_row_id("keeps", table), {.folder = delivery.mark.folder}, "kept", subscriber_of(delivery));
}

std::optional<std::string> Ledger::writer_of(const TableName& table) {
  return writer_in_row(table_row_id("keeps", table));
}

std::string Ledger::statement_to_forget(const TableName& table) const {
  return formatted("DELETE FROM {} WHERE id = '{}'", database_.quoted(table_), table_row_id("keeps", table));
}

bool Ledger::settle(const connect::DeliveryMark& mark) {
  if (insert(mark.id.text, mark, "aborted", "")) return false;
  const auto found = database_.select(
      formatted("SELECT state FROM {} WHERE id = {}", database_.quoted(table_), database_.literal(mark.id.text)));
  if (found.empty()) fail(Code::invalid, "The ledger '{}' has its row, but hides it from this login", table_.shown());
  return found[0][0] == "delivered";
}

std::string Ledger::insertion(const std::string& id, const connect::DeliveryMark& mark, std::string_view state,
                              const std::string& writer) const {
  return formatted(
      "INSERT INTO {} (id, folder, history, number, state, writer, written_at) VALUES ({}, {}, {}, {}, '{}', {}, "
      "'{}')",
      database_.quoted(table_), database_.literal(id), database_.literal(mark.folder.text),
      database_.literal(mark.history.text), mark.number, state, database_.literal(writer), format_timestamp(now()));
}

bool Ledger::insert(const std::string& id, const connect::DeliveryMark& mark, std::string_view state,
                    const std::string& writer) {
  try {
    database_.execute(insertion(id, mark, state, writer));
    return true;
  } catch (const SqlError& error) {
    if (error.cause() != SqlError::Cause::duplicate_key) throw;
    return false;
  }
}

// One row at a time by its key: a DELETE that searched could lock other subscribers' rows.
void Ledger::remove_earlier_rows(const connect::DeliveryMark& mark) {
  const auto table = database_.quoted(table_);
  const auto earlier =
      database_.select(formatted("SELECT id FROM {} WHERE history = {} AND id <> {} AND number <= {}", table,
                                 database_.literal(mark.history.text), database_.literal(mark.id.text), mark.number));
  if (earlier.empty()) return;
  database_.execute("SAVEPOINT tablecast_ledger");
  try {
    for (const auto& row : earlier) {
      if (database_.execute(formatted("DELETE FROM {} WHERE id = {}", table, database_.literal(row[0]))) == 0) {
        fail(Code::unavailable, "Another server is delivering the same history");
      }
    }
  } catch (const SqlError& error) {
    // An account that may only append still delivers exactly once. Its ledger grows.
    if (error.cause() != SqlError::Cause::denied) throw;
    database_.execute("ROLLBACK TO SAVEPOINT tablecast_ledger");
  }
  database_.execute("RELEASE SAVEPOINT tablecast_ledger");
}

}  // namespace tablecast::db
