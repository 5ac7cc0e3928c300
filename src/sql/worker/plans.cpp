#include "sql/worker/plans.h"

#include <algorithm>
#include <array>

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>

namespace tablecast::sql {
namespace {

using namespace duckdb;
using namespace std::string_view_literals;
using enum LogicalOperatorType;
using Kind = OrderDependence::Kind;
using Expressions = vector<unique_ptr<Expression>>;

void mark_all(LogicalOperator& plan, Bindings& used) {
  for (const auto& binding : plan.GetColumnBindings()) used.insert(binding);
}

void mark_used(LogicalOperator& plan, Bindings& used) {
  if (plan.type == LOGICAL_PROJECTION) {
    for (idx_t i = 0; i < plan.expressions.size(); ++i) {
      auto& expression = plan.expressions[i];
      if (used.contains({plan.Cast<LogicalProjection>().table_index, i})) continue;
      expression = make_uniq<BoundConstantExpression>(duckdb::Value(expression->return_type));
    }
  }
  for_each_expression(plan,
                      [&](auto& own) { for_each_column(*own, [&](auto& column) { used.insert(column.binding); }); });
  switch (plan.type) {
    case LOGICAL_PROJECTION:
    case LOGICAL_FILTER:
    case LOGICAL_AGGREGATE_AND_GROUP_BY:
    case LOGICAL_WINDOW:
    case LOGICAL_UNNEST:
    case LOGICAL_ORDER_BY:
    case LOGICAL_LIMIT:
    case LOGICAL_CROSS_PRODUCT:
    case LOGICAL_COMPARISON_JOIN:
    case LOGICAL_ANY_JOIN: break;
    case LOGICAL_DEPENDENT_JOIN:
      if (plan.Cast<LogicalDependentJoin>().subquery_type == SubqueryType::ANY) mark_all(*plan.children[1], used);
      for (const auto& column : plan.Cast<LogicalDependentJoin>().correlated_columns) used.insert(column.binding);
      break;
    case LOGICAL_MATERIALIZED_CTE: mark_all(*plan.children[0], used); break;
    case LOGICAL_UNION:
      for (const auto& child : plan.children) {
        const auto& set = plan.Cast<LogicalSetOperation>();
        for (idx_t i = 0; const auto& binding : child->GetColumnBindings()) {
          if (used.contains({set.table_index, i++}) || !set.setop_all) used.insert(binding);
        }
      }
      break;
    default:
      for (const auto& child : plan.children) mark_all(*child, used);
  }
  // A subquery, on the right, may use columns of the left.
  for (const auto& child : plan.children | std::views::reverse) mark_used(*child, used);
}

Kind dependence_of(const AggregateFunction& function, const Expressions& arguments) {
  static constexpr std::array exact{"approx_count_distinct"sv,
                                    "bit_and"sv,
                                    "bit_or"sv,
                                    "bit_xor"sv,
                                    "bitstring_agg"sv,
                                    "bool_and"sv,
                                    "bool_or"sv,
                                    "count"sv,
                                    "count_if"sv,
                                    "count_star"sv,
                                    "countif"sv,
                                    "histogram"sv,
                                    "mad"sv,
                                    "max"sv,
                                    "median"sv,
                                    "min"sv,
                                    "quantile"sv,
                                    "quantile_cont"sv,
                                    "quantile_disc"sv,
                                    "regr_count"sv,
                                    "avg"sv,
                                    "mean"sv,
                                    "sum"sv};
  static constexpr std::array rounding{"corr"sv,      "covar_"sv,   "entropy"sv,  "favg"sv,  "fsum"sv,
                                       "kahan_sum"sv, "kurtosis"sv, "product"sv,  "regr_"sv, "sem"sv,
                                       "skewness"sv,  "stddev"sv,   "sumkahan"sv, "var"sv};
  if (std::ranges::contains(exact, function.name) || arguments.empty()) return Kind::none;
  const auto starts_it = [&](std::string_view start) { return function.name.starts_with(start); };
  return std::ranges::any_of(rounding, starts_it) ? Kind::slight : Kind::full;
}

void order_also_by(vector<BoundOrderByNode>& orders, const Expressions& more) {
  for (const auto& expression : more) {
    if (std::ranges::any_of(orders, [&](const auto& order) { return order.expression->Equals(*expression); })) continue;
    orders.emplace_back(OrderType::ASCENDING, OrderByNullType::NULLS_LAST, expression->Copy());
  }
}

// arg_max(x, y) becomes arg_max(x, (y, x)), which needs no sort.
bool break_tie_of_extreme(ClientContext& context, unique_ptr<Expression>& expression) {
  static constexpr std::array names{"arg_max"sv, "arg_min"sv, "argmax"sv, "argmin"sv, "max_by"sv, "min_by"sv};
  auto& call = expression->Cast<BoundAggregateExpression>();
  if (!std::ranges::contains(names, call.function.name) || call.children.size() != 2) return false;
  Expressions both, arguments;
  both.push_back(call.children[1]->Copy());
  both.push_back(call.children[0]->Copy());
  auto pair = bind_scalar(context, "row", std::move(both));
  auto is_null = make_uniq<BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NULL, LogicalType::BOOLEAN);
  is_null->children.push_back(call.children[1]->Copy());
  auto null = make_uniq<BoundConstantExpression>(duckdb::Value(pair->return_type));
  arguments.push_back(call.children[0]->Copy());
  arguments.push_back(make_uniq<BoundCaseExpression>(std::move(is_null), std::move(null), std::move(pair)));
  auto exact =
      bind_aggregate(context, call.function.name, std::move(arguments), call.filter ? call.filter->Copy() : nullptr);
  if (exact->return_type != call.return_type) return false;
  expression = std::move(exact);
  return true;
}

bool counts_rows(WindowBoundary bound) {
  using enum WindowBoundary;
  return bound == UNBOUNDED_PRECEDING || bound == UNBOUNDED_FOLLOWING || bound == CURRENT_ROW_ROWS ||
         bound == EXPR_PRECEDING_ROWS || bound == EXPR_FOLLOWING_ROWS;
}

class TieBreaker {
 public:
  TieBreaker(ClientContext& context, LogicalOperator& plan) : context_(context) {
    for_each_operator(plan, [this](LogicalOperator& each) {
      for_each_expression(each, [this](auto& own) {
        for_each_column(*own, [this](const auto& column) { named_.emplace(column.binding, column.return_type); });
      });
    });
    visit(plan, nullptr);
  }

  std::map<const LogicalOperator*, OrderDependence> found;

 private:
  void note(const LogicalOperator& plan, Kind kind, std::string construct) {
    if (kind != Kind::none && kind > found[&plan].kind) found[&plan] = {kind, std::move(construct)};
  }

  // The columns of `plan` that the query can tell rows apart by.
  Expressions columns_of(LogicalOperator& plan) const {
    Expressions columns;
    LogicalOperator* source = &plan;
    while (source->type == LOGICAL_DISTINCT) source = source->children[0].get();
    if (source->type != LOGICAL_PROJECTION) source->ResolveOperatorTypes();
    for (idx_t i = 0; const auto& binding : source->GetColumnBindings()) {
      const auto& type = source->type == LOGICAL_PROJECTION ? source->expressions[i]->return_type : source->types[i];
      columns.push_back(make_uniq<BoundColumnRefExpression>(type, binding));
      ++i;
    }
    return columns;
  }

  Expressions named_columns_of(LogicalOperator& plan) const {
    Expressions columns;
    for (const auto& binding : plan.GetColumnBindings()) {
      if (named_.contains(binding)) columns.push_back(make_uniq<BoundColumnRefExpression>(named_.at(binding), binding));
    }
    return columns;
  }

  // DuckDB takes the first row of a subquery that gives one value, and fails if there are more.
  static bool checks_one_row(const LogicalOperator* parent) {
    if (parent == nullptr || parent->type != LOGICAL_PROJECTION || parent->expressions.size() != 1) return false;
    const Expression& value = *parent->expressions[0];
    return value.type == ExpressionType::CASE_EXPR &&
           value.Cast<BoundCaseExpression>().case_checks[0].then_expr->ToString().contains(
               "More than one row returned");
  }

  void visit_aggregate(LogicalOperator& plan, unique_ptr<Expression>& expression) {
    auto& call = expression->Cast<BoundAggregateExpression>();
    const Kind kind = dependence_of(call.function, call.children);
    if (kind == Kind::none) return;
    if (call.order_bys) return order_also_by(call.order_bys->orders, call.children);
    if (break_tie_of_extreme(context_, expression)) return;
    note(plan, kind, call.function.name + "() with no ORDER BY");
  }

  void visit_window(LogicalOperator& plan) {
    using enum ExpressionType;
    const BoundWindowExpression* numbered = nullptr;
    for (const auto& expression : plan.expressions) {
      auto& call = expression->Cast<BoundWindowExpression>();
      const auto name = call.aggregate ? call.aggregate->name : StringUtil::Lower(ExpressionTypeToString(call.type));
      if (std::ranges::contains(std::array{WINDOW_RANK, WINDOW_RANK_DENSE, WINDOW_PERCENT_RANK, WINDOW_CUME_DIST},
                                call.type)) {
        continue;
      }
      const Kind kind = call.aggregate ? dependence_of(*call.aggregate, call.children) : Kind::full;
      const bool ends_count_rows = counts_rows(call.start) && counts_rows(call.end);
      const bool is_whole =
          call.start == WindowBoundary::UNBOUNDED_PRECEDING && call.end == WindowBoundary::UNBOUNDED_FOLLOWING;
      const bool sees_only_peers =
          is_whole ||
          (!ends_count_rows && (call.start == WindowBoundary::UNBOUNDED_PRECEDING || !counts_rows(call.start)) &&
           (call.end == WindowBoundary::UNBOUNDED_FOLLOWING || !counts_rows(call.end)));
      if (call.aggregate && kind != Kind::full && sees_only_peers) {
        note(plan, kind, name + "()");
        continue;
      }
      // More columns in the order would change a frame that is made of peers.
      const bool has_no_frame =
          std::ranges::contains(std::array{WINDOW_ROW_NUMBER, WINDOW_NTILE, WINDOW_LAG, WINDOW_LEAD}, call.type) ||
          (call.type == WINDOW_FIRST_VALUE && call.start == WindowBoundary::UNBOUNDED_PRECEDING && !call.ignore_nulls &&
           call.end == WindowBoundary::CURRENT_ROW_RANGE);
      const bool can_order = !call.orders.empty() && call.arg_orders.empty() && (has_no_frame || ends_count_rows) &&
                             call.exclude_clause == WindowExcludeMode::NO_OTHER;
      if (!can_order) {
        note(plan, Kind::full, name + "() over rows that its ORDER BY does not tell apart");
        continue;
      }
      order_also_by(call.orders, named_columns_of(*plan.children[0]));
      note(plan, kind == Kind::slight ? kind : Kind::none, name + "()");
      // Two sorts need not keep equal rows in step.
      if (numbered != nullptr && !numbered->KeysAreCompatible(call))
        note(plan, Kind::slight, "windows in several orders");
      numbered = &call;
    }
  }

  void visit_limit(LogicalOperator& plan, const LogicalOperator* parent) {
    // As in EXISTS.
    if (parent != nullptr && parent->type == LOGICAL_AGGREGATE_AND_GROUP_BY && parent->expressions.size() == 1 &&
        parent->Cast<LogicalAggregate>().groups.empty() &&
        parent->expressions[0]->Cast<BoundAggregateExpression>().children.empty() &&
        !parent->expressions[0]->Cast<BoundAggregateExpression>().filter) {
      return;
    }
    LogicalOperator* below = plan.children[0].get();
    while (below->type == LOGICAL_PROJECTION) below = below->children[0].get();
    if (below->type != LOGICAL_ORDER_BY) return note(plan, Kind::full, "LIMIT with no ORDER BY");
    order_also_by(below->Cast<LogicalOrder>().orders, columns_of(*below->children[0]));
  }

  void visit_distinct(LogicalDistinct& plan) {
    if (plan.distinct_type == DistinctType::DISTINCT_ON && plan.order_by) {
      return order_also_by(plan.order_by->orders, columns_of(*plan.children[0]));
    }
    const auto is_target = [&](const auto& column) {
      return std::ranges::any_of(plan.distinct_targets, [&](const auto& target) { return target->Equals(*column); });
    };
    if (!std::ranges::all_of(columns_of(*plan.children[0]), is_target))
      note(plan, Kind::full, "DISTINCT ON with no ORDER BY");
  }

  void visit(LogicalOperator& plan, const LogicalOperator* parent) {
    for (const auto& child : plan.children) visit(*child, &plan);
    switch (plan.type) {
      case LOGICAL_AGGREGATE_AND_GROUP_BY:
        if (checks_one_row(parent)) break;
        for (auto& expression : plan.expressions) visit_aggregate(plan, expression);
        break;
      case LOGICAL_WINDOW: visit_window(plan); break;
      case LOGICAL_LIMIT: visit_limit(plan, parent); break;
      case LOGICAL_DISTINCT: visit_distinct(plan.Cast<LogicalDistinct>()); break;
      case LOGICAL_SAMPLE: note(plan, Kind::full, "a sample"); break;
      case LOGICAL_ASOF_JOIN: note(plan, Kind::full, "ASOF JOIN"); break;
      case LOGICAL_POSITIONAL_JOIN: note(plan, Kind::full, "POSITIONAL JOIN"); break;
      case LOGICAL_RECURSIVE_CTE: note(plan, Kind::full, "recursion"); break;
      default: break;
    }
  }

  ClientContext& context_;
  column_binding_map_t<LogicalType> named_;
};

}  // namespace

void for_each_operator(LogicalOperator& plan, const std::function<void(LogicalOperator&)>& visit) {
  for (const auto& child : plan.children) for_each_operator(*child, visit);
  visit(plan);
}

void for_each_expression(LogicalOperator& plan, const std::function<void(unique_ptr<Expression>&)>& visit) {
  LogicalOperatorVisitor::EnumerateExpressions(plan, [&](unique_ptr<Expression>* expression) { visit(*expression); });
  if (plan.type != LOGICAL_DEPENDENT_JOIN) return;
  if (auto& condition = plan.Cast<LogicalDependentJoin>().join_condition) visit(condition);
}

void for_each_column(Expression& expression, const std::function<void(BoundColumnRefExpression&)>& visit) {
  if (expression.type == ExpressionType::BOUND_COLUMN_REF) return visit(expression.Cast<BoundColumnRefExpression>());
  ExpressionIterator::EnumerateChildren(expression, [&](Expression& part) { for_each_column(part, visit); });
}

unique_ptr<Expression> bind_scalar(ClientContext& context, const std::string& name, Expressions arguments) {
  ErrorData error;
  auto call = FunctionBinder(context).BindScalarFunction(DEFAULT_SCHEMA, name, std::move(arguments), error);
  if (!call) error.Throw();
  return call;
}

unique_ptr<Expression> bind_aggregate(ClientContext& context, const std::string& name, Expressions arguments,
                                      unique_ptr<Expression> filter) {
  auto& entry =
      Catalog::GetSystemCatalog(context).GetEntry<AggregateFunctionCatalogEntry>(context, DEFAULT_SCHEMA, name);
  FunctionBinder binder(context);
  ErrorData error;
  const auto overload = binder.BindFunction(name, entry.functions, arguments, error);
  if (!overload.IsValid()) error.Throw();
  return binder.BindAggregateFunction(entry.functions.GetFunctionByOffset(overload.GetIndex()), std::move(arguments),
                                      std::move(filter));
}

Bindings drop_unused_columns(LogicalOperator& plan) {
  Bindings used;
  mark_all(plan, used);
  mark_used(plan, used);
  return used;
}

std::map<const LogicalOperator*, OrderDependence> break_ties(ClientContext& context, LogicalOperator& plan) {
  return TieBreaker(context, plan).found;
}

}  // namespace tablecast::sql
