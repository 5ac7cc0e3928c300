// The ledger: a table in the warehouse that records deliveries, so that each lands exactly once, although a warehouse
// enforces no unique keys. A history is one subscriber's series of deliveries.
//
// A subscriber's history has one row, which holds a token that never repeats. A delivery reads the token, and commits
// only by swapping it for its own. Settling swaps the same token for a dead one. The service orders two updates of one
// row, so exactly one of them wins, however late the other arrives.
//
// A synced table has a row too, whose token is the last delivery to it from any server.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "connectors/warehouse/warehouse.h"

namespace tablecast::connect::warehouse {

struct LedgerRow {
  std::string id;
  std::string token;
  std::int64_t deliveries = 0;  // The number of the last delivery that landed whole.
  std::string partial;          // A run, and the tables that its unfinished deliveries have written.
  std::string writer;
  std::string written_at;
};

class Ledger {
 public:
  // Refuses a bad name.
  static db::TablePath table_of(const Connection& connection, db::NameFolder fold);

  Ledger(Warehouse& warehouse, const db::TablePath& table) : warehouse_(warehouse), table_(warehouse.resolve(table)) {}

  const db::TablePath& table() const { return table_; }
  bool exists() { return warehouse_.describe(table_).has_value(); }
  void create() { create_as(table_); }
  // Shows that it could be created, by creating `trial` in its place.
  void create_as(const db::TablePath& trial);
  // Shows that it can be read and written, and changes nothing.
  void try_access();

  // Those that exist, by id.
  std::map<std::string, LedgerRow> read(const std::vector<std::string>& ids);
  // Of a row that was there when a delivery began. Throws `diverged` if it has gone, since the outcome went with it.
  std::string token_to_settle(const std::string& id);
  [[noreturn]] void fail_as_lost(std::string_view what) const;
  // As read(), after adding those that are missing.
  std::map<std::string, LedgerRow> read_or_add(const std::vector<std::string>& ids);

  // Writes `row` if its token is still `token`.
  Step swap(const std::string& token, const LedgerRow& row) const;
  // A condition for any statement: that the row's token starts with `prefix`.
  std::string has_token(const std::string& id, const std::string& prefix) const;
  // Gives the row a dead token if it has `token`, or one that starts with `prefix`, unless that is empty.
  void bar(const std::string& id, const std::string& token, const std::string& prefix);

 private:
  Warehouse& warehouse_;
  db::TablePath table_;
};

}  // namespace tablecast::connect::warehouse
