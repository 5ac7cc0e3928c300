// Splits a query into stages that can each be kept up to date. A stage's result is stored with the run, as a hidden
// table that later stages read. The last stage's is the query's own.
//
// Most of a query needs none. A stage ends at:
// - a GROUP BY of counts, sums and averages, or a DISTINCT. It keeps the totals, to which a change is added.
// - the input of a group, window or join whose key is computed. It keeps the key, by which rows can then be found.
// - the input of ORDER BY, or of whatever else needs all rows. The stage above is then run whole, but on few rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/worker/database.h"

namespace tablecast::sql {

// Thrown for a query, or a change, that must be run in full. The message says why.
class NeedsFullRun : public Error {
 public:
  explicit NeedsFullRun(const std::string& reason) : Error(Code::conflict, reason) {}
};

// The columns of a stage that keeps totals: its keys, its count of rows, and then these.
struct Totals {
  enum class Kind {
    count,
    sum,  // A count of its values comes just before it.
    float_sum,
  };

  std::size_t keys = 0;
  std::vector<Kind> columns;
};

struct Stage {
  BoundQuery query;
  duckdb::LogicalOperator* body = nullptr;  // Its plan, or for totals, what is summed.
  Schema schema;
  std::optional<Totals> totals;
  bool is_ordered = false;  // The order of its rows is a part of the result.
  bool may_use_threads = true;
};

// Adds an empty table to the evaluation's inputs for each stage but the last, in order. Throws NeedsFullRun.
std::vector<Stage> split_into_stages(Evaluation& evaluation, BoundQuery query);

// Binds a copy of the query in which each use of a CTE is a subquery of its own.
BoundQuery bind_without_ctes(Evaluation& evaluation);

// If the query is all of the input `own` followed by other rows, the scan that reads that.
duckdb::LogicalGet* scan_appended_to(duckdb::LogicalOperator& plan, std::size_t own);

}  // namespace tablecast::sql
