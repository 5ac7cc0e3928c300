// Matches a frame to its table, and works out what must be created or changed first. Nothing is ever dropped.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "db/destination_options.h"
#include "db/target_rows.h"
#include "db/write_dialect.h"
#include "model/scan.h"

namespace tablecast::connect::sql {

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

}  // namespace tablecast::connect::sql
