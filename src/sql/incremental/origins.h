// Traces a column of a plan back to the stored columns that it is a copy of, by which its rows can be looked up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_join.hpp>

namespace tablecast::sql {

struct Origin {
  // One, or one for each branch of a union.
  std::vector<std::pair<duckdb::LogicalGet*, std::string>> columns;
  // Whether running the plan on just the stored rows with some values gives exactly its rows with those values. It does
  // not if a window or a group on the way also takes in rows with other values.
  bool gives_whole_groups = true;
  bool is_padded = false;  // An outer join may have put a null in its place.
};

// Nothing if `value` is computed. With `from_subquery`, it is named in a subquery of which `plan` is the outer query.
std::optional<Origin> origin_of(duckdb::LogicalOperator& plan, const duckdb::Expression& value,
                                bool from_subquery = false);

// For an operator that treats each group of rows alone, such as an aggregate, a window or EXCEPT: the origins of those
// of its keys that give whole groups.
std::vector<Origin> group_keys(duckdb::LogicalOperator& plan);
// The expressions by which every call of a window operator partitions.
std::vector<const duckdb::Expression*> shared_partitions(const duckdb::LogicalOperator& window);

// The child whose rows a join only adds to, or tests, those of the other.
std::optional<std::size_t> optional_side(const duckdb::LogicalJoin& join);

}  // namespace tablecast::sql
