// Applies a frame of changes to a table.
//
// The rows are bulk-loaded into a temporary table, where the database picks the last for each key: so memory stays
// flat, and keys compare as the table's own index compares them. Plain DELETE, UPDATE and INSERT follow. MySQL's upsert
// is not used, as it would overwrite a row that clashes on any other unique index.
#pragma once

#include "connect/sql/session.h"
#include "connect/sql/target_rows.h"

namespace tablecast::connect::sql {

// Use it inside a transaction. Its steps are apart so that those of several tables can go in the order that their
// foreign keys need.
class Merge {
 public:
  // Stages the rows. Merges that overlap need different numbers. `map` must outlive it.
  Merge(SqlSession& database, const TableName& table, const ColumnMap& map, TargetRows& rows, std::size_t number);

  // Whether the caller must empty the table before the other steps.
  bool truncates() const { return last_truncate_ > 0; }
  bool has_removals() const { return has_removals_; }
  // These two go in either order, and again after a rollback to before them.
  void remove();
  void write();
  // Returns the rows inserted, less those deleted by key.
  std::int64_t finish();

 private:
  bool is_mysql() const { return database_.dialect().syntax == Dialect::Syntax::mysql; }
  bool is_postgres() const { return database_.dialect().syntax == Dialect::Syntax::postgres; }
  void stage(TargetRows& rows);
  void drop_superseded(std::int64_t staged);
  std::string joined() const;
  void drop(std::string_view name);

  SqlSession& database_;
  const ColumnMap& map_;
  std::string table_;
  std::string staged_;
  std::string match_;
  std::vector<std::string> keys_;
  std::vector<std::string> assignments_;
  std::vector<std::string> values_;
  std::int64_t last_truncate_ = 0;
  bool has_removals_ = false;
  std::int64_t removed_ = 0;
  std::int64_t inserted_ = 0;
};

}  // namespace tablecast::connect::sql
