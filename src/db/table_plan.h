// Matches a frame to its table, and works out what must be created or changed first. Nothing is ever dropped.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "db/destination_options.h"
#include "db/target_rows.h"
#include "db/write_dialect.h"
#include "model/scan.h"

namespace tablecast::db {

struct TablePlan {
  bool exists = false;
  std::vector<std::string> changes;  // DDL.
  ColumnMap map;                     // As the columns are after that. Empty for a frame that has none.
  // The table's unique keys whose columns the frame has, as positions in `map`.
  std::vector<std::vector<std::size_t>> unique_keys;
  bool has_primary_key = false;  // Whether the first of those is the table's first, as a primary key is.
};

// Only reads. Throws `invalid` if the frame's columns cannot go into the table.
TablePlan plan_table(WriteDialect& dialect, const Target& target, const Scan& frame, const std::stop_token& stop);

// For DDL: the column's name, type and collation.
std::string column_definition(const SqlSession& database, const SqlColumn& column);

// What planning needs to know of one table, whether a database or a warehouse holds it.
// Unless said otherwise, these mean what they do in SqlSession.
class PlannedTable {
 public:
  virtual ~PlannedTable() = default;

  virtual std::string quoted_name() const = 0;
  virtual std::string quoted(std::string_view name) const = 0;
  virtual std::string_view table_options() const = 0;
  // If not, no primary key is made and no unique index asked for.
  virtual bool enforces_keys() const = 0;
  // If not, any numeric column takes any number.
  virtual bool has_widths() const = 0;
  virtual bool can_widen(const SqlType& from, const SqlType& to) const = 0;

  virtual std::optional<TableInfo> describe() = 0;
  virtual TextRows select(const std::string& query) = 0;
  virtual SqlColumn new_column(const std::string& name, const SqlType& ideal, std::size_t key_columns) const = 0;
  virtual std::string retype_statement(const SqlColumn& column) = 0;
  // As in WriteDialect.
  virtual Names fit_new_table(ColumnMap& /*map*/, const std::function<std::vector<std::int64_t>()>& /*longest*/) {
    return {};
  }
  // Whether the rows are staged in this mode, so that a generated column can be left out and then compared.
  virtual bool checks_generated_columns(WriteMode /*mode*/) const { return false; }
};

TablePlan plan_table(PlannedTable& table, const Target& target, const Scan& frame, const std::stop_token& stop);

}  // namespace tablecast::db
