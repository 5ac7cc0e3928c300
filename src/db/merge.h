// Merges a frame into a database table by key: stages its rows, and writes the statements that apply them.
//
// The database picks the last row for each key, so memory stays flat. Plain DELETE, UPDATE and INSERT follow. An upsert
// is not used, as in some databases it would overwrite a row that clashes on any other unique index.
#pragma once

#include "db/staging_table.h"
#include "db/target_rows.h"
#include "db/write_dialect.h"

namespace tablecast::db {

// Use it inside a transaction. It runs none of its statements, as their order depends on the other tables: see
// TableGroup. Conditions are on `t`, the table, and mention the staged rows once.
class Merge {
 public:
  enum class Holds {
    changes,   // The last for a key wins.
    contents,  // All that the table is to hold. With no keys, every row is new.
  };

  // Stages the rows. Refuses keys that differ but that the table takes for one. `map` must outlive it.
  Merge(WriteDialect& dialect, const TableName& table, const ColumnMap& map, TargetRows& rows, Holds holds);

  const Names& keys() const { return keys_; }
  // Whether the rows whose keys are not staged go, as they also do after a truncate.
  bool is_whole() const { return is_whole_; }
  bool removes() const { return is_whole_ || has_removals_; }
  bool has_column(const std::string& name) const;
  // Those of `columns` whose values a row that stays can change; all of them for nothing.
  Names changeable(const std::optional<Names>& columns) const;
  // Those that no UPDATE may set.
  Names insert_only() const;
  // The rows that it will insert, less those that it will delete by key.
  std::int64_t growth() const;

  std::string goes() const;
  std::string is_staged() const;
  std::string changes_in(const Names& columns) const;
  // "FROM … WHERE …" over `t` and `s`: the rows that go, where s.tablecast_removes is not 0, or change in `columns`.
  std::string going_or_changing(const Names& columns) const;
  // A query of these columns of the rows to write.
  std::string written(const Names& columns) const;
  // Once it is applied, the rows that it wrote, as `t` in a FROM clause.
  std::string written_rows() const;

  // Each is empty if there is nothing for it to do. The first two apply to `copy`, rows of the table, if it is named.
  // The third leaves out the keys in `copy`.
  std::string remove(const std::string& copy = "") const;
  std::string update(const std::string& copy = "") const;
  std::string insert(const std::string& copy = "") const;

  // Gives the rows that change in this column a value that no row is likely to want. Empty if there is no such value.
  std::string park(const std::string& name) const;

  // Once it is applied, refuses a generated column, or with `has_triggers` any column, that is not as it was sent.
  void verify(bool has_triggers) const;

 private:
  void stage(TargetRows& rows);
  void keep_last(const std::string& grouping, std::int64_t staged);
  void refuse_lookalikes(const std::string& same_spelling) const;
  std::string shown_key(const std::string& from) const;
  const SqlColumn& column(const std::string& name) const;
  std::string differs_in(const Names& columns) const;

  WriteDialect& dialect_;
  SqlSession& database_;
  const ColumnMap& map_;
  std::string table_;
  StagingTable staged_;
  Names keys_;
  Holds holds_;
  bool is_whole_;
  bool has_removals_ = false;
  std::int64_t last_truncate_ = 0;
  std::int64_t kept_ = 0;
};

}  // namespace tablecast::db
