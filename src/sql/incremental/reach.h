// Which rows of a query's tables a change can reach.
//
// A query is refreshed by running it twice on few rows, as they were and as they are, and subtracting. Those rows are
// found in two passes over the query's equalities, for one changed table at a time.
//
// The first pass goes up. Filters, projections and inner joins treat each row alone, so the changed rows themselves
// will do. A group, a window or a subquery does not: there the changed rows give way to the whole groups that they are
// in, or to the outer rows that they join. The second pass goes down, and fetches from each other table the rows that
// those join. A table that no equality leads to is read whole.
#pragma once

#include <array>
#include <cstdint>
#include <expected>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sql/worker/inputs.h"
#include "sql/worker/plans.h"

namespace tablecast::sql {

using Batches = std::vector<store::Batch>;

std::int64_t rows_in(const Batches& batches);

// One place in a plan that reads a table. A table that is named twice has two.
struct Leaf {
  duckdb::LogicalGet* scan = nullptr;  // Only until the plan is prepared.
  std::size_t table = 0;
  Schema columns;  // Those that are used, as stored.
};

// A leaf's table on the two sides of a subtraction. They differ only for the changed leaf.
using Sides = std::array<const Scan*, 2>;

// The rows of one leaf that a refresh needs, on each side.
struct Pick {
  enum class Kind { open, found, change, whole };

  Kind kind = Kind::open;
  std::array<diff::RowPlaces, 2> places;  // If they were found. Those of an unchanged leaf are all in the first.
};

class Reach {
 public:
  // `used` has the columns that the plan's result depends on.
  Reach(duckdb::LogicalOperator& plan, const Bindings& used, Inputs& inputs);
  ~Reach();

  const std::vector<Leaf>& leaves() const { return leaves_; }

  // A pick for each leaf, when the rows `change[0]` of leaf `changed` have become `change[1]`. It takes the rows that
  // it finds off `budget`. If that runs out, or the change may reach any row, it says why instead.
  std::expected<std::vector<Pick>, std::string> follow(std::size_t changed, const std::array<Batches, 2>& change,
                                                       const std::vector<Sides>& tables, std::int64_t& budget) const;

 private:
  struct Scope;
  struct Member;
  struct End;
  struct Link;
  class Builder;
  class Search;

  Inputs& inputs_;
  std::vector<Leaf> leaves_;
  std::vector<const Scope*> scopes_;  // Of each leaf.
  std::unique_ptr<Scope> root_;
  // For each joined column, about how many values it has: the rows of the smallest table that it is joined with.
  std::map<std::pair<std::size_t, std::string>, std::int64_t> value_counts_;
};

}  // namespace tablecast::sql
