#include "sql/incremental/reach.h"

#include <algorithm>
#include <list>
#include <set>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>

#include "diff/projection.h"
#include "sql/incremental/origins.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::sql {

// Some columns of a plan, by the stored columns that they come from: of one leaf, or of one in each branch of a union.
struct Reach::End {
  struct Place {
    std::size_t leaf;
    Schema columns;
  };

  bool has_leaves_of(const End& other) const {
    return std::ranges::equal(places, other.places, {}, &Place::leaf, &Place::leaf) &&
           gives_whole_groups == other.gives_whole_groups;
  }
  void add_columns_of(const End& other) {
    for (std::size_t i = 0; i < places.size(); ++i) places[i].columns.append_range(other.places[i].columns);
  }
  std::size_t width() const { return places.front().columns.size(); }

  std::vector<Place> places;
  bool gives_whole_groups = false;
  bool is_padded = false;
  const Scope* scope = nullptr;  // In which the columns were named.
};

// Equalities that every row of a scope meets. One end may be in an enclosing scope, as with ON and in a subquery.
struct Reach::Link {
  enum class Nulls {
    never_match,
    match,
    decide_all,  // As in NOT IN, where a null on either side bears on every row of the other.
  };

  std::array<End, 2> ends;
  Nulls nulls = Nulls::never_match;
};

// A stretch of a plan that has only filters, projections and inner joins.
struct Reach::Scope {
  const Member* owner = nullptr;
  std::vector<std::unique_ptr<Member>> members;
  std::vector<Link> links;
  std::size_t first_leaf = 0, end_leaf = 0;

  bool has(const End& end) const { return end.places.front().leaf >= first_leaf && end.places.front().leaf < end_leaf; }
};

// One of the things that a scope joins.
struct Reach::Member {
  enum class Kind {
    leaf,
    union_all,  // Each row of its children counts alone.
    grouped,    // Each group of rows with one key does.
    optional,   // The far side of an outer join, or a subquery. It adds to the other members' rows, or tests them.
    opaque,     // Any row of its children may bear on any of its own.
  };

  Kind kind = Kind::leaf;
  const Scope* scope = nullptr;
  std::size_t leaf = 0;
  std::list<Scope> children;
  std::optional<End> key;
  std::string construct;  // For people.
  std::size_t first_leaf = 0, end_leaf = 0;

  bool has(std::size_t number) const { return number >= first_leaf && number < end_leaf; }
};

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

class Reach::Search {
 public:
  using Picks = std::vector<Pick>;

  Search(const Reach& reach, std::size_t changed, const std::array<Batches, 2>& change,
         const std::vector<Sides>& tables, std::int64_t& budget)
      : reach_(reach), changed_(changed), change_(change), tables_(tables), budget_(budget) {}

  // `picks` are rows from which all that matters of the output of `scope` comes. Makes them such rows for `top`.
  bool climb(Picks& picks, const Scope* scope, const Scope& top) {
    while (scope != &top) {
      const Member& owner = *scope->owner;
      if (const Link* link = way_out(picks, *scope, top)) {
        const auto& [outer, inner] = link->ends;
        const auto values = values_reached(picks, *scope, inner);
        if (!values || !replace(picks, outer, *values, link->nulls)) return give_up(owner);
        scope = outer.gives_whole_groups ? outer.scope : reach_.scopes_[outer.places[0].leaf];
        continue;
      }
      if (owner.kind == Member::Kind::grouped) {
        const auto values = values_reached(picks, *scope, *owner.key);
        if (!values || !replace(picks, *owner.key, *values, Link::Nulls::match)) return give_up(owner);
      } else if (owner.kind != Member::Kind::union_all) {
        return give_up(owner);
      }
      scope = owner.scope;
    }
    return true;
  }

  // Picks, for each other leaf of `scope`, the rows that those which are picked may join.
  void complete(Picks& picks, const Scope& scope) {
    std::vector<const Member*> open;
    for (const auto& member : scope.members) open.push_back(member.get());
    std::set<const End*> tried;
    const auto is_picked = [&](const Member* member) { return has_picks(picks, member->first_leaf, member->end_leaf); };
    const auto is_required = [](const Member* member) { return member->kind != Member::Kind::optional; };
    const auto is_ready = [&](const Member* member) {
      return !is_required(member) && can_narrow(picks, *member, *member);
    };
    while (!open.empty() && budget_ >= 0) {
      auto next = std::ranges::find_if(open, is_picked);
      if (next == open.end() && follow_a_link(picks, scope, tried)) continue;
      if (next == open.end()) next = std::ranges::find_if(open, is_ready);
      if (next == open.end()) next = std::ranges::find_if(open, is_required);
      if (next == open.end()) next = open.begin();
      const Member& member = **next;
      open.erase(next);
      // Where the picks are in some branches of a union only, the others do not matter.
      const bool leaves_some_out = member.kind == Member::Kind::union_all && is_picked(&member);
      if (member.kind == Member::Kind::leaf && !is_picked(&member)) picks[member.leaf].kind = Pick::Kind::whole;
      for (const Scope& child : member.children) {
        if (!leaves_some_out || has_picks(picks, child.first_leaf, child.end_leaf)) {
          complete(picks, child);
          continue;
        }
        for (auto leaf = child.first_leaf; leaf < child.end_leaf; ++leaf) picks[leaf].kind = Pick::Kind::found;
      }
    }
  }

  std::string obstacle;

 private:
  static bool has_picks(const Picks& picks, std::size_t first, std::size_t end) {
    return std::any_of(picks.data() + first, picks.data() + end,
                       [](const Pick& pick) { return pick.kind != Pick::Kind::open; });
  }

  static bool is_known(const Picks& picks, const End& end) {
    return std::ranges::all_of(end.places, [&](const End::Place& place) {
      return picks[place.leaf].kind == Pick::Kind::found || picks[place.leaf].kind == Pick::Kind::change;
    });
  }

  bool give_up(const Member& member) {
    obstacle = member.construct;
    return false;
  }

  // Whether rows that are picked outside `optional` narrow down some leaf within it.
  static bool can_narrow(const Picks& picks, const Member& optional, const Member& part) {
    return std::ranges::any_of(part.children, [&](const Scope& scope) {
      const auto is_usable = [&](const Link& link) {
        return !optional.has(link.ends[0].places[0].leaf) && is_known(picks, link.ends[0]);
      };
      return std::ranges::any_of(scope.links, is_usable) ||
             std::ranges::any_of(scope.members, [&](const auto& inner) { return can_narrow(picks, optional, *inner); });
    });
  }

  // A link from `scope` to a leaf that is outside it, but within `top`. Such a leaf always comes first.
  static const Link* way_out(const Picks& picks, const Scope& scope, const Scope& top) {
    const Link* best = nullptr;
    const auto merit = [&](const Link& link) { return std::pair(is_known(picks, link.ends[1]), link.ends[1].width()); };
    for (const Link& link : scope.links) {
      if (scope.has(link.ends[0]) || !scope.has(link.ends[1]) || !top.has(link.ends[0])) continue;
      if (best == nullptr || merit(link) > merit(*best)) best = &link;
    }
    return best;
  }

  std::int64_t picked_rows(const Picks& picks, std::size_t leaf) const {
    if (picks[leaf].kind == Pick::Kind::change) return rows_in(change_[0]) + rows_in(change_[1]);
    return diff::count_of(picks[leaf].places[0]) + diff::count_of(picks[leaf].places[1]);
  }

  double expected_rows(const Picks& picks, const End& from, const End& to) const {
    double keys = 0, rows = 0, values = 1;
    for (const auto& place : from.places) keys += static_cast<double>(picked_rows(picks, place.leaf));
    for (const auto& place : to.places) rows += static_cast<double>(tables_[place.leaf][1]->rows);
    for (const auto& column : to.places[0].columns) {
      values *= static_cast<double>(reach_.value_counts_.at({to.places[0].leaf, column.name}));
    }
    return std::min(keys, values) * std::max(rows / values, 1.0);
  }

  // Takes the link that promises the fewest rows. False if none is left.
  bool follow_a_link(Picks& picks, const Scope& scope, std::set<const End*>& tried) {
    const auto is_free = [&](std::size_t leaf) {
      const Member& member = **std::ranges::find_if(scope.members, [&](const auto& each) { return each->has(leaf); });
      return !has_picks(picks, member.first_leaf, member.end_leaf);
    };
    const Link* best = nullptr;
    const End *from = nullptr, *to = nullptr;
    for (const Link& link : scope.links) {
      for (const std::size_t side : {0, 1}) {
        const End &source = link.ends.at(side), &target = link.ends.at(1 - side);
        if (tried.contains(&target) || !is_known(picks, source) || !scope.has(target) ||
            !is_free(target.places[0].leaf))
          continue;
        if (best != nullptr && expected_rows(picks, source, target) >= expected_rows(picks, *from, *to)) continue;
        std::tie(best, from, to) = std::tuple(&link, &source, &target);
      }
    }
    if (best == nullptr) return false;
    tried.insert(to);
    Picks found;
    if (!replace(found, *to, values_of(picks, *from), best->nulls)) return true;
    if (!to->gives_whole_groups && !climb(found, reach_.scopes_[to->places[0].leaf], scope)) return true;
    const auto first = std::ranges::find(found, Pick::Kind::found, &Pick::kind) - found.begin();
    if (!is_free(first)) return true;
    for (std::size_t leaf = 0; leaf < found.size(); ++leaf) {
      if (found[leaf].kind == Pick::Kind::found) picks[leaf] = std::move(found[leaf]);
    }
    return true;
  }

  struct Values {
    Schema columns;
    store::Batch rows;
  };

  std::vector<Values> values_of(const Picks& picks, const End& end) const {
    std::vector<Values> values;
    for (const auto& [leaf, columns] : end.places) {
      for (const std::size_t side : {0, 1}) {
        const Batches batches = picks[leaf].kind == Pick::Kind::change
                                    ? change_.at(side)
                                    : reach_.inputs_.finder.take(*tables_[leaf].at(side), picks[leaf].places.at(side),
                                                                 columns, reach_.inputs_.workspace);
        for (const auto& batch : batches) values.push_back({columns, batch});
      }
    }
    return values;
  }

  // The values that `end` may have in the rows of `scope` that come from `picks`. Nothing if those may be any.
  std::optional<std::vector<Values>> values_reached(Picks picks, const Scope& scope, End end) {
    std::erase_if(end.places, [&](const End::Place& place) {
      return place.leaf < scope.first_leaf || place.leaf >= scope.end_leaf;
    });
    if (!is_known(picks, end)) complete(picks, scope);
    return is_known(picks, end) ? std::optional(values_of(picks, end)) : std::nullopt;
  }

  // The hashes that `columns` have where they equal one of `values`. Nothing if a null there matches every row.
  static std::optional<std::vector<store::Hash>> keys_for(const Schema& columns, const std::vector<Values>& values,
                                                          Link::Nulls nulls) {
    const auto schema = store::arrow_schema(columns);
    std::vector<store::Hash> keys;
    for (const auto& [own_columns, batch] : values) {
      std::vector<bool> can_match(batch->num_rows(), true);
      arrow::ArrayVector converted;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        // A key may name a column twice.
        const auto given = batch->column(batch->schema()->GetAllFieldIndices(own_columns[i].name).at(0));
        if (nulls == Link::Nulls::decide_all && given->null_count() > 0) return std::nullopt;
        const auto& column = converted.emplace_back(
            diff::convert_values(given, own_columns[i].type, columns[i].type, diff::Likeness::value));
        for (std::int64_t row = 0; column->null_count() > 0 && row < batch->num_rows(); ++row) {
          if (column->IsNull(row) && (nulls != Link::Nulls::match || given->IsValid(row))) can_match[row] = false;
        }
      }
      const auto hashes =
          store::hash_rows(*arrow::RecordBatch::Make(schema, batch->num_rows(), converted), store::Equality::value);
      for (std::size_t row = 0; row < hashes.size(); ++row) {
        if (can_match[row]) keys.push_back(hashes[row]);
      }
    }
    if (nulls == Link::Nulls::decide_all) {
      const auto null = store::unwrap(arrow::MakeArrayOfNull(schema->field(0)->type(), 1));
      keys.append_range(store::hash_rows(*arrow::RecordBatch::Make(schema, 1, {null})));
    }
    return keys;
  }

  // Makes `picks` the rows in which `end` has one of `values`, and nothing else.
  bool replace(Picks& picks, const End& end, const std::vector<Values>& values, Link::Nulls nulls) {
    picks.assign(tables_.size(), {});
    for (const auto& [leaf, columns] : end.places) {
      const auto keys = keys_for(columns, values, nulls);
      if (!keys || budget_ < 0) return false;
      const auto names = columns | std::views::transform(&Column::name) | std::ranges::to<std::vector>();
      picks[leaf].kind = Pick::Kind::found;
      for (std::size_t side = 0; side < (leaf == changed_ ? 2 : 1); ++side) {
        picks[leaf].places.at(side) = reach_.inputs_.finder.find(*tables_[leaf].at(side), names, *keys,
                                                                 store::Equality::value, reach_.inputs_.workspace);
        budget_ -= diff::count_of(picks[leaf].places.at(side));
      }
    }
    return true;
  }

  const Reach& reach_;
  const std::size_t changed_;
  const std::array<Batches, 2>& change_;
  const std::vector<Sides>& tables_;
  std::int64_t& budget_;
};

std::int64_t rows_in(const Batches& batches) {
  std::int64_t rows = 0;
  for (const auto& batch : batches) rows += batch->num_rows();
  return rows;
}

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

std::expected<std::vector<Pick>, std::string> Reach::follow(std::size_t changed, const std::array<Batches, 2>& change,
                                                            const std::vector<Sides>& tables,
                                                            std::int64_t& budget) const {
  Search search(*this, changed, change, tables, budget);
  std::vector<Pick> picks(leaves_.size());
  picks[changed].kind = Pick::Kind::change;
  const bool has_climbed = search.climb(picks, scopes_[changed], *root_);
  if (has_climbed) search.complete(picks, *root_);
  if (budget < 0) return std::unexpected("the change reaches a large part of the rows");
  if (!has_climbed) return std::unexpected(formatted("the change may reach any row, through {}", search.obstacle));
  return picks;
}

}  // namespace tablecast::sql
