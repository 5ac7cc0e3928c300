// The tables that one transaction writes, and the foreign keys between them.
//
// The frames hold a state that the source had, but not the steps that led there, and no one order of deletes, updates
// and inserts reaches every state. So the merges are tried in the plain order, under a savepoint, and then as a
// Rearrangement. An error is not the only danger: ON DELETE and ON UPDATE must never touch a row that is to stay.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "db/merge.h"

namespace tablecast::db {

// The values of a foreign key's parent that the merge takes from their rows.
struct Departures {
  // Has old0… and new0…, `goes` for a row that is deleted, and `passes` for a value that another row takes.
  std::string table;
  bool any_pass = false;

  static Names columns(std::string_view stem, const ForeignKey& key);
};

class TableGroup {
 public:
  struct Table {
    TableName name;  // Qualified.
    std::string shown;
    const Merge* merge = nullptr;  // None if the transaction leaves it as it is, or loads it by itself.
    std::vector<ForeignKey> keys_from;
    std::optional<std::vector<ForeignKey>> keys_to;
  };

  // With `follows_keys` off, the tables are taken to be in order and to have no foreign keys.
  TableGroup(WriteDialect& dialect, const std::vector<TableName>& tables, bool follows_keys);

  WriteDialect& dialect() const { return dialect_; }
  Table& operator[](std::size_t position) { return tables_[position]; }
  Table* find(const TableName& qualified);
  // Positions, parents first as far as cycles allow, and otherwise as they were listed.
  const std::vector<std::size_t>& order() const { return order_; }
  std::vector<Table*> merged();  // In that order.
  // Of any table. Their children are named as the group names them.
  std::vector<ForeignKey> keys_to(const TableName& parent);
  const std::vector<ForeignKey>& keys_to(Table& table);
  // Whether a foreign key joins it with a table of the group, itself included.
  bool is_linked(const Table& table);
  // Whether a table at or before it in the order refers to it.
  bool closes_cycle(const Table& table, bool counts_itself = true);
  bool has_rows(const std::string& from);  // Takes what follows FROM.
  // Nothing if there are none. `key` must be one that the group holds.
  const std::optional<Departures>& departures(const ForeignKey& key);

  // Refuses to merge if a foreign key would then change a row of the group. For modes that make tables equal frames.
  void keep_own_rows();
  // The same for a row that the merges of `parent` would delete or change in another table. `objection` is asked for
  // each such table, and gives the error if it is to be spared.
  void keep_other_rows(Table& parent, const std::function<std::optional<Error>(const TableName&)>& objection);
  void merge();

 private:
  void sort();
  bool needs_rearranging();
  void merge_in_order();

  WriteDialect& dialect_;
  SqlSession& database_;
  std::vector<Table> tables_;
  std::vector<std::size_t> order_;
  std::list<std::pair<ForeignKey, std::optional<Departures>>> departures_;
};

// Runs `work` under a savepoint. If the database refuses it, undoes it and gives the error.
std::optional<Error> attempt(SqlSession& database, const std::string& savepoint, const std::function<void()>& work);

}  // namespace tablecast::db
