#include "connectors/warehouse/ledger.h"

#include <algorithm>

#include "base/clock.h"
#include "base/ids.h"
#include "base/text.h"
#include "db/ledger.h"

namespace tablecast::connect::warehouse {
namespace {

constexpr std::string_view columns = "id, token, deliveries, partial_run, writer, written_at";

}  // namespace

db::TablePath Ledger::table_of(const Connection& connection, db::NameFolder fold) {
  return db::TablePath::parse(connection.find("ledger").value_or(std::string(db::default_ledger)), fold);
}

void Ledger::create_as(const db::TablePath& trial) {
  const auto statement = [&](const db::TablePath& table) {
    return formatted(
        "CREATE TABLE IF NOT EXISTS {0} (id {1}, token {1}, deliveries {2}, partial_run {1}, writer {1}, written_at "
        "{1}){3}",
        warehouse_.quoted_path(table), warehouse_.new_column("id", {db::Family::text}).type.name,
        warehouse_.new_column("deliveries", db::integer_type(64, true)).type.name, warehouse_.table_options());
  };
  try {
    warehouse_.execute(statement(trial));
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    if (exists()) return;  // Another subscriber was quicker.
    fail(Code::invalid,
         "The delivery ledger '{}' cannot be created: {}. Name another table as 'ledger' in the connection. Or have it "
         "created, and grant SELECT, INSERT and UPDATE on it: {}",
         table_.shown(), error.what(), statement(table_));
  }
}

void Ledger::try_access() {
  const auto table = warehouse_.quoted_path(table_);
  at_place(formatted("The ledger '{}' needs SELECT, INSERT and UPDATE", table_.shown()), [&] {
    warehouse_.execute(formatted("INSERT INTO {0} ({1}) SELECT {1} FROM {0} WHERE FALSE", table, columns));
    warehouse_.execute(formatted("UPDATE {} SET token = token WHERE FALSE", table));
  });
}

// Two additions at once could leave an id with two rows. The one that has come furthest is then always the one read.
std::map<std::string, LedgerRow> Ledger::read(const std::vector<std::string>& ids) {
  std::vector<std::string> literals(ids.size());
  std::ranges::transform(ids, literals.begin(), [&](const std::string& id) { return warehouse_.literal(id); });
  std::map<std::string, LedgerRow> rows;
  for (const auto& row : warehouse_.select(
           formatted("SELECT {} FROM {} WHERE id IN ({}) ORDER BY deliveries DESC, written_at DESC, token", columns,
                     warehouse_.quoted_path(table_), join(literals, ", ")))) {
    rows.emplace(row[0], LedgerRow{row[0], row[1], parse_integer(row[2]).value_or(0), row[3], row[4], row[5]});
  }
  return rows;
}

std::string Ledger::token_to_settle(const std::string& id) {
  const auto rows = read({id});
  if (rows.empty()) fail_as_lost("no longer has this subscriber's row");
  return rows.begin()->second.token;
}

void Ledger::fail_as_lost(std::string_view what) const {
  fail(Code::diverged,
       "The ledger '{}' {}. Restore it, or the login's access to it. Or look at the tables yourself, and go on with "
       "'tablecast fn state --settle delivered' or '--settle lost'",
       table_.shown(), what);
}

std::map<std::string, LedgerRow> Ledger::read_or_add(const std::vector<std::string>& ids) {
  auto rows = read(ids);
  if (rows.size() == ids.size()) return rows;
  for (const auto& id : ids) {
    if (rows.contains(id)) continue;
    warehouse_.execute(
        formatted("MERGE INTO {} AS t USING (SELECT {} AS id) AS s ON t.id = s.id "
                  "WHEN NOT MATCHED THEN INSERT ({}) VALUES (s.id, 'new-{}', 0, '', '', '')",
                  warehouse_.quoted_path(table_), warehouse_.literal(id), columns, random_id()));
  }
  rows = read(ids);
  if (rows.size() != ids.size()) fail(Code::unavailable, "The ledger '{}' lost a new row", table_.shown());
  return rows;
}

Step Ledger::swap(const std::string& token, const LedgerRow& row) const {
  return {formatted("UPDATE {} SET token = {}, deliveries = {}, partial_run = {}, writer = {}, written_at = '{}' "
                    "WHERE id = {} AND token = {}",
                    warehouse_.quoted_path(table_), warehouse_.literal(row.token), row.deliveries,
                    warehouse_.literal(row.partial), warehouse_.literal(row.writer), format_timestamp(now()),
                    warehouse_.literal(row.id), warehouse_.literal(token)),
          true};
}

std::string Ledger::has_token(const std::string& id, const std::string& prefix) const {
  return formatted("(SELECT COUNT(*) FROM {} AS l WHERE l.id = {} AND l.token LIKE {}) > 0",
                   warehouse_.quoted_path(table_), warehouse_.literal(id), warehouse_.literal(prefix + "%"));
}

void Ledger::bar(const std::string& id, const std::string& token, const std::string& prefix) {
  warehouse_.execute(formatted("UPDATE {} SET token = 'barred-{}' WHERE id = {} AND (token = {}{})",
                               warehouse_.quoted_path(table_), random_id(), warehouse_.literal(id),
                               warehouse_.literal(token),
                               prefix.empty() ? "" : " OR token LIKE " + warehouse_.literal(prefix + "%")));
}

}  // namespace tablecast::connect::warehouse
