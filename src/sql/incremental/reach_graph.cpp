#include "sql/incremental/reach_graph.h"

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>

#include "sql/incremental/origins.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;
using enum LogicalOperatorType;

bool can_compare(const ColumnType& a, const ColumnType& b) {
  const auto is_exact_number = [](const ColumnType& type) {
    return type.kind == TypeKind::decimal || (type.kind >= TypeKind::int8 && type.kind <= TypeKind::uint64);
  };
  return a == b || (is_exact_number(a) && is_exact_number(b));
}

// The parts of `condition` that every row which passes it meets.
std::vector<const Expression*> conjuncts(const Expression& condition) {
  if (condition.GetExpressionClass() != ExpressionClass::BOUND_CONJUNCTION) return {&condition};
  const auto& parts = condition.Cast<BoundConjunctionExpression>().children;
  auto all = conjuncts(*parts.at(0));
  for (const auto& part : parts | std::views::drop(1)) {
    const auto own = conjuncts(*part);
    const auto lacks = [&](const Expression* known) {
      return std::ranges::none_of(own, [&](const Expression* each) { return each->Equals(*known); });
    };
    if (condition.type == ExpressionType::CONJUNCTION_AND) all.append_range(own);
    if (condition.type == ExpressionType::CONJUNCTION_OR) std::erase_if(all, lacks);
  }
  return all;
}

}  // namespace

class Reach::Builder {
 public:
  Builder(Reach& reach, const Bindings& used) : reach_(reach), used_(used) {}

  void build(LogicalOperator& plan, Scope& scope) {
    scope.first_leaf = reach_.leaves_.size();
    add(plan, scope);
    scope.end_leaf = reach_.leaves_.size();
  }

 private:
  struct Input {
    LogicalOperator* plan;
    const Scope* scope;
  };
  using Kind = Member::Kind;

  std::optional<End> end_of(const std::optional<Origin>& origin, const Scope* scope) const {
    if (!origin || (origin->columns.size() > 1 && !origin->gives_whole_groups)) return std::nullopt;
    End end{.gives_whole_groups = origin->gives_whole_groups, .is_padded = origin->is_padded, .scope = scope};
    for (const auto& [scan, name] : origin->columns) {
      const auto leaf = std::ranges::find(reach_.leaves_, scan, &Leaf::scan);
      const Column& column = *std::ranges::find(leaf->columns, name, &Column::name);
      end.places.push_back({static_cast<std::size_t>(leaf - reach_.leaves_.begin()), {column}});
      if (!can_compare(column.type, end.places.front().columns.front().type)) return std::nullopt;
    }
    return end;
  }

  std::optional<End> end_of(const Expression& side, const std::vector<Input>& inputs) const {
    for (const auto& [plan, scope] : inputs) {
      if (auto origin = origin_of(*plan, side)) return end_of(origin, scope);
    }
    for (const auto& [plan, scope] : enclosing_) {
      if (auto origin = origin_of(*plan, side, true)) return end_of(origin, scope);
    }
    return std::nullopt;
  }

  static void link(Scope& scope, const std::optional<End>& a, const std::optional<End>& b, Link::Nulls nulls) {
    if (!a || !b || !can_compare(a->places[0].columns[0].type, b->places[0].columns[0].type)) return;
    if (nulls != Link::Nulls::never_match && (a->is_padded || b->is_padded)) return;
    Link added{{*a, *b}, nulls};
    if (b->places[0].leaf < a->places[0].leaf) std::swap(added.ends[0], added.ends[1]);
    for (auto& [ends, known_nulls] : scope.links) {
      if (known_nulls != nulls || nulls == Link::Nulls::decide_all || !ends[0].has_leaves_of(added.ends[0]) ||
          !ends[1].has_leaves_of(added.ends[1]) || ends[0].scope != added.ends[0].scope ||
          ends[1].scope != added.ends[1].scope) {
        continue;
      }
      for (const std::size_t side : {0, 1}) ends.at(side).add_columns_of(added.ends.at(side));
      return;
    }
    scope.links.push_back(std::move(added));
  }

  void link(Scope& scope, const Expression& a, ExpressionType comparison, const Expression& b,
            const std::vector<Input>& inputs) const {
    const bool nulls_match = comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
    if (comparison != ExpressionType::COMPARE_EQUAL && !nulls_match) return;
    link(scope, end_of(a, inputs), end_of(b, inputs), nulls_match ? Link::Nulls::match : Link::Nulls::never_match);
  }

  void link(Scope& scope, const Expression* condition, const std::vector<Input>& inputs) const {
    if (condition == nullptr) return;
    for (const Expression* part : conjuncts(*condition)) {
      if (part->GetExpressionClass() != ExpressionClass::BOUND_COMPARISON) continue;
      const auto& comparison = part->Cast<BoundComparisonExpression>();
      link(scope, *comparison.left, part->type, *comparison.right, inputs);
    }
  }

  Member& add_member(Scope& scope, Kind kind, std::string construct, std::span<const Plan> children) {
    Member& member = *scope.members.emplace_back(std::make_unique<Member>(kind, &scope));
    member.construct = std::move(construct);
    member.first_leaf = reach_.leaves_.size();
    for (const auto& child : children) build(*child, member.children.emplace_back(&member));
    member.end_leaf = reach_.leaves_.size();
    return member;
  }

  void add_leaf(LogicalGet& scan, std::size_t table, Scope& scope) {
    Member& member = add_member(scope, Kind::leaf, "", {});
    member.leaf = member.end_leaf++;
    Leaf& leaf = reach_.leaves_.emplace_back(&scan, table);
    reach_.scopes_.push_back(&scope);
    const Schema& stored = reach_.inputs_.tables[table].parts.at(0).schema;
    for (idx_t i = 0; const auto& column : scan.GetColumnIds()) {
      if (used_.contains({scan.table_index, i++})) leaf.columns.push_back(stored.at(column.GetPrimaryIndex()));
    }
    if (leaf.columns.empty()) leaf.columns.push_back(stored.at(0));
  }

  // Any of the keys will do, as fewer make larger groups that are still whole. It takes all those of one table.
  void add_grouped(LogicalOperator& plan, Scope& scope, std::string construct) {
    Member& member = add_member(scope, Kind::opaque, std::move(construct), plan.children);
    std::vector<End> keys;
    for (const auto& origin : group_keys(plan)) {
      const auto end = end_of(origin, &scope);
      if (!end) continue;
      const auto known = std::ranges::find_if(keys, [&](const End& key) { return key.has_leaves_of(*end); });
      known == keys.end() ? keys.push_back(*end) : known->add_columns_of(*end);
    }
    if (keys.empty()) return;
    member.kind = Kind::grouped;
    member.key = std::ranges::max(keys, {}, [&](const End& key) {
      return std::pair(key.width(), reach_.inputs_.tables[reach_.leaves_[key.places[0].leaf].table].rows());
    });
  }

  void add_conditions(LogicalJoin& join, Scope& scope, const std::vector<Input>& inputs) {
    if (join.type == LOGICAL_ANY_JOIN) return link(scope, join.Cast<LogicalAnyJoin>().condition.get(), inputs);
    const auto& compared = static_cast<const LogicalComparisonJoin&>(join);
    // Where the answer of IN is not just a filter's, it matters whether that is false or null.
    const bool is_three_valued = join.join_type == JoinType::MARK && !tested_.contains({join.mark_index, 0});
    for (const auto& condition : compared.conditions) {
      const auto &left = condition.left, &right = condition.right;
      const auto comparison = condition.comparison;
      if (!is_three_valued) {
        link(scope, *left, comparison, *right, inputs);
      } else if (compared.conditions.size() == 1 && comparison == ExpressionType::COMPARE_EQUAL) {
        link(scope, end_of(*left, inputs), end_of(*right, inputs), Link::Nulls::decide_all);
      }
    }
    if (is_three_valued) return;
    link(scope, compared.predicate.get(), inputs);
    if (join.type != LOGICAL_DEPENDENT_JOIN) return;
    const auto& dependent = join.Cast<LogicalDependentJoin>();
    link(scope, dependent.join_condition.get(), inputs);
    if (dependent.subquery_type != SubqueryType::ANY || dependent.expression_children.size() != 1 ||
        dependent.child_types[0] != dependent.child_targets[0]) {
      return;
    }
    const BoundColumnRefExpression item(dependent.child_types[0], join.children[1]->GetColumnBindings().at(0));
    link(scope, *dependent.expression_children[0], dependent.comparison_type, item, inputs);
  }

  void add_join(LogicalJoin& join, Scope& scope) {
    const auto optional = optional_side(join);
    if (join.join_type == JoinType::INNER && !optional) {
      for (const auto& child : join.children) add(*child, scope);
      return add_conditions(join, scope, {{join.children[0].get(), &scope}, {join.children[1].get(), &scope}});
    }
    if (!optional) return add_grouped(join, scope, "a FULL JOIN with no equality");
    LogicalOperator& kept = *join.children[1 - *optional];
    add(kept, scope);
    enclosing_.push_back({&kept, &scope});
    Member& member = add_member(scope, Kind::optional, "a subquery or an outer join with no equality of columns",
                                std::span(&join.children[*optional], 1));
    Scope& inner = member.children.front();
    add_conditions(join, inner, {{&kept, &scope}, {join.children[*optional].get(), &inner}});
    enclosing_.pop_back();
  }

  void add(LogicalOperator& plan, Scope& scope) {
    if (const auto table = input_fed_to(plan)) return add_leaf(plan.Cast<LogicalGet>(), *table, scope);
    switch (plan.type) {
      case LOGICAL_PROJECTION:
      case LOGICAL_UNNEST:
      case LOGICAL_CROSS_PRODUCT:
        for (const auto& child : plan.children) add(*child, scope);
        return;
      case LOGICAL_FILTER:
        for (const auto& condition : plan.expressions) {
          for (const Expression* part : conjuncts(*condition)) {
            if (part->type == ExpressionType::BOUND_COLUMN_REF)
              tested_.insert(part->Cast<BoundColumnRefExpression>().binding);
          }
        }
        add(*plan.children[0], scope);
        for (const auto& condition : plan.expressions) link(scope, condition.get(), {{plan.children[0].get(), &scope}});
        return;
      case LOGICAL_COMPARISON_JOIN:
      case LOGICAL_ANY_JOIN:
      case LOGICAL_DEPENDENT_JOIN: return add_join(static_cast<LogicalJoin&>(plan), scope);
      case LOGICAL_UNION:
        if (!plan.Cast<LogicalSetOperation>().setop_all) return add_grouped(plan, scope, "UNION");
        add_member(scope, Kind::union_all, "", plan.children);
        return;
      case LOGICAL_EXCEPT: return add_grouped(plan, scope, "EXCEPT");
      case LOGICAL_INTERSECT: return add_grouped(plan, scope, "INTERSECT");
      case LOGICAL_DISTINCT: return add_grouped(plan, scope, "DISTINCT");
      case LOGICAL_AGGREGATE_AND_GROUP_BY: return add_grouped(plan, scope, "an aggregate over all rows");
      case LOGICAL_WINDOW: return add_grouped(plan, scope, "a window with no PARTITION BY");
      case LOGICAL_ORDER_BY:
      case LOGICAL_LIMIT: return add_grouped(plan, scope, "ORDER BY over all rows");
      default: return add_grouped(plan, scope, LogicalOperatorToString(plan.type));
    }
  }

  Reach& reach_;
  const Bindings& used_;
  std::vector<Input> enclosing_;  // What a subquery at this point can see.
  Bindings tested_;               // The columns that are a whole condition of some filter.
};

Reach::Reach(LogicalOperator& plan, const Bindings& used, Inputs& inputs)
    : inputs_(inputs), root_(std::make_unique<Scope>()) {
  Builder(*this, used).build(plan, *root_);

  using LeafColumn = std::pair<std::size_t, std::string>;
  std::vector<std::pair<LeafColumn, LeafColumn>> equal;
  for (std::vector<const Scope*> left{root_.get()}; !left.empty();) {
    const Scope& scope = *left.back();
    left.pop_back();
    for (const auto& member : scope.members) {
      for (const Scope& child : member->children) left.push_back(&child);
    }
    for (const auto& link : scope.links) {
      const auto &a = link.ends[0].places[0], &b = link.ends[1].places[0];
      for (std::size_t i = 0; i < a.columns.size(); ++i)
        equal.push_back({{a.leaf, a.columns[i].name}, {b.leaf, b.columns[i].name}});
    }
  }
  const auto count = [this](const LeafColumn& column) -> std::int64_t& {
    return value_counts_
        .try_emplace(column, std::max<std::int64_t>(inputs_.tables[leaves_[column.first].table].rows(), 1))
        .first->second;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (const auto& [a, b] : equal) {
      has_moved |= count(a) != count(b);
      count(a) = count(b) = std::min(count(a), count(b));
    }
  }
}

Reach::~Reach() = default;

}  // namespace tablecast::sql
