// A temporary table of new rows, and the statements that apply them to a real table by key. Loading in bulk and then
// joining is much faster than a statement for each row. Subscribers' merges and datasets' bulk transactions both use
// it.
//
// In conditions and values, the real table has the alias `t` and the staged rows have `s`. Each statement mentions the
// staged rows once, as some databases cannot open a temporary table twice.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "db/session.h"

namespace tablecast::db {

// It only names the table, which lasts until drop(), or at least to the end of the transaction. The session must
// outlive it.
class StagingTable {
 public:
  struct Picked;

  // Creates the table.
  StagingTable(SqlSession& database, StagingLayout layout);

  const std::string& name() const { return layout_.name; }
  const StagingLayout& layout() const { return layout_; }

  // Each row has a value for each column, and then its number. It may be called several times.
  void load(const RowFeed& feed) const;
  // Makes it quick to join, once it is full. The planner learns of these columns, or of all if none is named.
  void index(const Names& analyzed = {}) const;
  void drop() const;

  // Makes the table `name`, of the MIN or MAX number in each group of the rows that meet `condition`.
  Picked pick(std::string name, std::string_view extreme, const std::string& grouping,
              const std::string& condition) const;
  // For a table that pick() made: that it lacks the number of `t`, a row of the table that it was picked from.
  std::string lacks_number() const;

  // The rest only write SQL. Tables are quoted already, and an empty `condition` holds for every staged row.

  // That `s` has the key of `alias`. Never true if there are no keys.
  std::string match(std::string_view alias = "t") const;
  // That a staged row has the key of `t`. The second suits a search that starts from the staged rows.
  std::string has_key(const std::string& condition = "") const;
  std::string lists_key(const std::string& condition = "") const;

  // Of the rows of `table` whose keys are staged.
  std::string update(const std::string& table, const Assignments& assignments, const std::string& condition,
                     TableRules rules) const;
  // A query of `values` for the staged rows whose keys `table` lacks. It ends in its WHERE clause.
  std::string new_rows(const std::string& table, const std::string& values, const std::string& condition = "") const;

 private:
  SqlSession& database_;
  const Dialect& dialect_;
  StagingLayout layout_;
};

struct StagingTable::Picked {
  StagingTable numbers;
  std::int64_t count;
};

}  // namespace tablecast::db
