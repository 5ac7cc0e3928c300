#include "sql/incremental/origins.h"

#include <algorithm>

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>

#include "sql/worker/inputs.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;
using enum LogicalOperatorType;

// It may fail, but never changes a value.
bool keeps_values(const BoundCastExpression& cast) {
  const auto scale = [](const LogicalType& type) {
    return type.id() == LogicalTypeId::DECIMAL ? DecimalType::GetScale(type) : type.IsIntegral() ? 0 : -1;
  };
  const int from = scale(cast.child->return_type);
  return !cast.try_cast && from >= 0 && scale(cast.return_type) >= from;
}

const Expression& without_casts(const Expression& value) {
  const Expression* plain = &value;
  while (plain->type == ExpressionType::OPERATOR_CAST && keeps_values(plain->Cast<BoundCastExpression>())) {
    plain = plain->Cast<BoundCastExpression>().child.get();
  }
  return *plain;
}

bool names(const Expression& value, ColumnBinding column) {
  return value.type == ExpressionType::BOUND_COLUMN_REF && value.Cast<BoundColumnRefExpression>().binding == column;
}

// Of a column that has, in each row, the value of one of these.
std::optional<Origin> any_of(const std::vector<std::optional<Origin>>& origins) {
  Origin all;
  for (const auto& origin : origins) {
    if (!origin) return std::nullopt;
    all.columns.append_range(origin->columns);
    all.gives_whole_groups &= origin->gives_whole_groups;
    all.is_padded |= origin->is_padded;
  }
  return all;
}

std::optional<Origin> key_of_full_join(LogicalOperator& join, const JoinCondition& condition) {
  if (condition.comparison != ExpressionType::COMPARE_EQUAL &&
      condition.comparison != ExpressionType::COMPARE_NOT_DISTINCT_FROM) {
    return std::nullopt;
  }
  return any_of({origin_of(*join.children[0], *condition.left), origin_of(*join.children[1], *condition.right)});
}

bool is_full_join(const LogicalOperator& plan) {
  return plan.type == LOGICAL_COMPARISON_JOIN && plan.Cast<LogicalComparisonJoin>().join_type == JoinType::OUTER;
}

// COALESCE of the two sides of a full join's equality, as USING makes.
std::optional<Origin> origin_of_either(LogicalOperator& plan, const BoundOperatorExpression& either) {
  if (plan.type == LOGICAL_FILTER) return origin_of_either(*plan.children[0], either);
  if (!is_full_join(plan) || either.children.size() != 2) return std::nullopt;
  const auto has = [&](const Expression& side) {
    return std::ranges::any_of(either.children,
                               [&](const auto& part) { return without_casts(*part).Equals(without_casts(side)); });
  };
  for (const auto& condition : plan.Cast<LogicalComparisonJoin>().conditions) {
    if (has(*condition.left) && has(*condition.right)) return key_of_full_join(plan, condition);
  }
  return std::nullopt;
}

std::optional<Origin> trace(LogicalOperator& plan, ColumnBinding column);

std::optional<Origin> trace_branches(LogicalOperator& set, idx_t position) {
  std::vector<std::optional<Origin>> branches;
  for (const auto& child : set.children) branches.push_back(trace(*child, child->GetColumnBindings().at(position)));
  return any_of(branches);
}

std::optional<Origin> trace(LogicalOperator& plan, ColumnBinding column) {
  const auto [table, position] = column;
  const auto loosened = [](std::optional<Origin> origin, bool keeps_groups, bool pads = false) {
    if (origin) origin->gives_whole_groups &= keeps_groups && !pads, origin->is_padded |= pads;
    return origin;
  };
  const auto is_it = [&](const auto& value) { return names(*value, column); };
  switch (plan.type) {
    case LOGICAL_GET: {
      auto& scan = plan.Cast<LogicalGet>();
      if (scan.table_index != table || !input_fed_to(scan)) return std::nullopt;
      return Origin{{{&scan, scan.names.at(scan.GetColumnIds().at(position).GetPrimaryIndex())}}};
    }
    case LOGICAL_PROJECTION:
      if (plan.Cast<LogicalProjection>().table_index != table) return std::nullopt;
      return origin_of(*plan.children[0], *plan.expressions[position]);
    case LOGICAL_AGGREGATE_AND_GROUP_BY: {
      const auto& aggregate = plan.Cast<LogicalAggregate>();
      if (aggregate.group_index != table || aggregate.grouping_sets.size() > 1) return std::nullopt;
      return origin_of(*plan.children[0], *aggregate.groups[position]);
    }
    case LOGICAL_UNION:
    case LOGICAL_EXCEPT:
    case LOGICAL_INTERSECT:
      return plan.Cast<LogicalSetOperation>().table_index == table ? trace_branches(plan, position) : std::nullopt;
    case LOGICAL_FILTER:
    case LOGICAL_UNNEST: return trace(*plan.children[0], column);
    case LOGICAL_WINDOW:
      return loosened(trace(*plan.children[0], column), std::ranges::any_of(shared_partitions(plan), is_it));
    case LOGICAL_DISTINCT:
      return loosened(trace(*plan.children[0], column),
                      std::ranges::any_of(plan.Cast<LogicalDistinct>().distinct_targets, is_it));
    case LOGICAL_ORDER_BY:
    case LOGICAL_LIMIT: return loosened(trace(*plan.children[0], column), false);
    case LOGICAL_CROSS_PRODUCT:
    case LOGICAL_COMPARISON_JOIN:
    case LOGICAL_ANY_JOIN:
    case LOGICAL_DEPENDENT_JOIN:
      for (const std::size_t side : {0, 1}) {
        auto origin = trace(*plan.children[side], column);
        if (!origin) continue;
        if (plan.type == LOGICAL_CROSS_PRODUCT) return origin;
        const auto& join = static_cast<const LogicalJoin&>(plan);
        const auto optional = optional_side(join);
        return loosened(std::move(origin), true, optional ? optional == side : join.join_type != JoinType::INNER);
      }
      return std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Origin> origin_of(LogicalOperator& plan, const Expression& value, bool from_subquery) {
  const Expression& plain = without_casts(value);
  if (plain.type == ExpressionType::OPERATOR_COALESCE && !from_subquery)
    return origin_of_either(plan, plain.Cast<BoundOperatorExpression>());
  if (plain.type != ExpressionType::BOUND_COLUMN_REF) return std::nullopt;
  const auto& column = plain.Cast<BoundColumnRefExpression>();
  return from_subquery && column.depth == 0 ? std::nullopt : trace(plan, column.binding);
}

std::vector<Origin> group_keys(LogicalOperator& plan) {
  std::vector<Origin> keys;
  const auto add = [&](std::optional<Origin> origin) {
    if (origin && origin->gives_whole_groups) keys.push_back(std::move(*origin));
  };
  const auto add_all = [&](const auto& values) {
    for (const auto& value : values) add(origin_of(*plan.children[0], *value));
  };
  if (plan.type == LOGICAL_AGGREGATE_AND_GROUP_BY && plan.Cast<LogicalAggregate>().grouping_sets.size() <= 1) {
    add_all(plan.Cast<LogicalAggregate>().groups);
  }
  if (plan.type == LOGICAL_WINDOW) add_all(shared_partitions(plan));
  if (plan.type == LOGICAL_DISTINCT) add_all(plan.Cast<LogicalDistinct>().distinct_targets);
  if (plan.type == LOGICAL_UNION || plan.type == LOGICAL_EXCEPT || plan.type == LOGICAL_INTERSECT) {
    for (idx_t i = 0; i < plan.Cast<LogicalSetOperation>().column_count; ++i) add(trace_branches(plan, i));
  }
  if (is_full_join(plan)) {
    for (const auto& condition : plan.Cast<LogicalComparisonJoin>().conditions) add(key_of_full_join(plan, condition));
  }
  return keys;
}

std::vector<const Expression*> shared_partitions(const LogicalOperator& window) {
  std::vector<const Expression*> shared;
  for (const auto& key : window.expressions.at(0)->Cast<BoundWindowExpression>().partitions) {
    const auto has_it = [&](const auto& call) {
      return std::ranges::any_of(call->template Cast<BoundWindowExpression>().partitions,
                                 [&](const auto& own) { return own->Equals(*key); });
    };
    if (std::ranges::all_of(window.expressions, has_it)) shared.push_back(key.get());
  }
  return shared;
}

std::optional<std::size_t> optional_side(const LogicalJoin& join) {
  using enum JoinType;
  if (join.join_type == RIGHT) return 0;
  // The right side of a lateral join is run for each row of the left, like a subquery.
  const bool is_lateral = join.type == LOGICAL_DEPENDENT_JOIN && join.join_type == INNER;
  return is_lateral || std::ranges::contains(std::array{LEFT, SEMI, ANTI, MARK, SINGLE}, join.join_type)
             ? std::optional<std::size_t>(1)
             : std::nullopt;
}

}  // namespace tablecast::sql
