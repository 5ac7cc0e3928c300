// What we ask of, and change in, a query's plan as DuckDB has bound it: a tree of operators, in which an expression
// names a column by a binding to the operator that makes it.
#pragma once

#include <functional>
#include <string>

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/logical_operator.hpp>

namespace tablecast::sql {

using Plan = duckdb::unique_ptr<duckdb::LogicalOperator>;
using Bindings = duckdb::column_binding_set_t;

// Children first.
void for_each_operator(duckdb::LogicalOperator& plan, const std::function<void(duckdb::LogicalOperator&)>& visit);
// Those of this operator alone, without their parts.
void for_each_expression(duckdb::LogicalOperator& plan,
                         const std::function<void(duckdb::unique_ptr<duckdb::Expression>&)>& visit);
void for_each_column(duckdb::Expression& expression,
                     const std::function<void(duckdb::BoundColumnRefExpression&)>& visit);

// Calls of DuckDB's functions, or ours, by name. They throw if there is none for the arguments.
duckdb::unique_ptr<duckdb::Expression> bind_scalar(duckdb::ClientContext& context, const std::string& name,
                                                   duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments);
duckdb::unique_ptr<duckdb::Expression> bind_aggregate(duckdb::ClientContext& context, const std::string& name,
                                                      duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments,
                                                      duckdb::unique_ptr<duckdb::Expression> filter);

// Makes each projected column that the result does not depend on a null, and returns the columns that are still read.
Bindings drop_unused_columns(duckdb::LogicalOperator& plan);

// How the order in which an operator gets its rows bears on which rows it gives.
struct OrderDependence {
  // With `slight`, it changes only the last digits of floats, or how rows that are alike pair up.
  enum class Kind { none, slight, full };

  Kind kind = Kind::none;
  std::string construct;  // For people.
};

// Where a query orders rows to pick some of them, equal ones would be picked by the order in which threads gave them.
// This orders those by their other columns too. Then it notes each operator that still depends on the order.
std::map<const duckdb::LogicalOperator*, OrderDependence> break_ties(duckdb::ClientContext& context,
                                                                     duckdb::LogicalOperator& plan);

}  // namespace tablecast::sql
