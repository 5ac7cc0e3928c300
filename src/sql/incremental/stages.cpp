#include "sql/incremental/stages.h"

#include <algorithm>

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>

#include "sql/incremental/origins.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;
using enum LogicalOperatorType;
using Value = unique_ptr<Expression>;
using Values = vector<Value>;

Value column(const LogicalType& type, ColumnBinding binding) {
  return make_uniq<BoundColumnRefExpression>(type, binding);
}

Value constant(duckdb::Value value) { return make_uniq<BoundConstantExpression>(std::move(value)); }

template <typename... Each>
Values list_of(Each... each) {
  Values values;
  (values.push_back(std::move(each)), ...);
  return values;
}

bool has_any(LogicalOperator& plan, const std::function<bool(LogicalOperator&)>& is_it) {
  return is_it(plan) || std::ranges::any_of(plan.children, [&](const Plan& child) { return has_any(*child, is_it); });
}

bool reads_a_table(LogicalOperator& plan) {
  return has_any(plan, [](const LogicalOperator& each) { return input_fed_to(each).has_value(); });
}

// Whether it names no column of an outer query.
bool stands_alone(LogicalOperator& plan) {
  std::set<idx_t> own;
  bool is_closed = true;
  for_each_operator(plan, [&](LogicalOperator& each) {
    for_each_expression(each, [&](auto& value) {
      for_each_column(
          *value, [&](const auto& named) { is_closed &= named.depth == 0 || own.contains(named.binding.table_index); });
    });
    for (const auto& binding : each.GetColumnBindings()) own.insert(binding.table_index);
  });
  return is_closed;
}

// Whether a stored value comes back as the same value of the same type. An interval would have its days as hours.
bool can_store(const LogicalType& type) {
  using enum LogicalTypeId;
  if (type.HasAlias()) return false;
  if (type.id() == LIST) return can_store(ListType::GetChildType(type));
  if (type.id() == STRUCT) {
    return !StructType::IsUnnamed(type) && std::ranges::all_of(StructType::GetChildTypes(type), [](const auto& field) {
      return can_store(field.second);
    });
  }
  return (type.IsNumeric() && type.id() != UHUGEINT) ||
         std::ranges::contains(
             std::array{BOOLEAN, VARCHAR, BLOB, DATE, TIME, TIMESTAMP, TIMESTAMP_TZ, TIMESTAMP_MS, TIMESTAMP_NS},
             type.id());
}

void refuse_unrepeatable(const Expression& value) {
  if (value.return_type.id() == LogicalTypeId::VARCHAR && !StringType::GetCollation(value.return_type).empty()) {
    throw NeedsFullRun("it uses a collation");
  }
  if (value.GetExpressionClass() == ExpressionClass::BOUND_SUBQUERY)
    throw NeedsFullRun("it has a subquery in an unusual place");
  if (value.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
    const auto& function = value.Cast<BoundFunctionExpression>().function;
    if (function.GetStability() != FunctionStability::CONSISTENT && function.name != "error") {
      throw NeedsFullRun(formatted("it uses {}(), which differs from run to run", function.name));
    }
  }
  ExpressionIterator::EnumerateChildren(value, refuse_unrepeatable);
}

// The operator that makes the columns of `plan`, if they are told apart by position.
LogicalOperator* maker_of_columns(LogicalOperator& plan) {
  if (plan.type == LOGICAL_DISTINCT || plan.type == LOGICAL_ORDER_BY || plan.type == LOGICAL_LIMIT)
    return maker_of_columns(*plan.children[0]);
  return std::ranges::contains(std::array{LOGICAL_PROJECTION, LOGICAL_UNION, LOGICAL_EXCEPT, LOGICAL_INTERSECT},
                               plan.type)
             ? &plan
             : nullptr;
}

// What the first of an aggregate's DISTINCT calls takes, if it has one.
const Expression* distinct_argument(const Values& calls) {
  for (const auto& value : calls) {
    const auto& call = value->Cast<BoundAggregateExpression>();
    if (call.IsDistinct() && !call.children.empty()) return call.children[0].get();
  }
  return nullptr;
}

bool can_keep_totals(const Values& calls) {
  const Expression* distinct = distinct_argument(calls);
  return std::ranges::all_of(calls, [&](const Value& value) {
    const auto& call = value->Cast<BoundAggregateExpression>();
    const auto& name = call.function.name;
    if (call.IsDistinct() && (call.filter || call.children.size() != 1 || !call.children[0]->Equals(*distinct) ||
                              !can_store(distinct->return_type))) {
      return false;
    }
    if (name == "count" || name == "count_star") return true;
    return (name == "sum" || name == "avg" || name == "mean") && call.children[0]->return_type.IsNumeric() &&
           call.children[0]->return_type.id() != LogicalTypeId::UHUGEINT;
  });
}

class Splitter {
 public:
  Splitter(Evaluation& evaluation, BoundQuery query)
      : evaluation_(evaluation),
        context_(evaluation.context()),
        query_(std::move(query)),
        inputs_(evaluation.inputs().tables.size()) {}

  std::vector<Stage> split() && {
    for_each_operator(*query_.plan, [](LogicalOperator& plan) {
      for_each_expression(plan, [](const Value& value) { refuse_unrepeatable(*value); });
      if (plan.type == LOGICAL_MATERIALIZED_CTE) throw NeedsFullRun("it defines a CTE within a subquery");
    });
    for (const auto& [plan, dependence] : break_ties(context_, *query_.plan)) {
      if (dependence.kind == OrderDependence::Kind::full) throw NeedsFullRun("it uses " + dependence.construct);
      delicate_.insert(plan);
    }
    may_use_threads_ = delicate_.empty();
    drop_unused_columns(*query_.plan);
    Values outputs;
    for (idx_t i = 0; const auto& binding : query_.plan->GetColumnBindings())
      outputs.push_back(column(query_.types[i++], binding));
    query_.plan = project(std::move(outputs), std::move(query_.plan));
    visit(query_.plan, Place::top);

    const bool is_ordered = is_ordered_;
    LogicalOperator* body = query_.plan.get();
    Schema schema = result_schema(context_, query_.types, query_.names, evaluation_.options());
    query_.next_table = next_table();
    for (auto& stage : stages_) stage.query.next_table = query_.next_table;
    stages_.push_back({std::move(query_), body, std::move(schema), std::nullopt, is_ordered, may_use_threads_});
    return std::move(stages_);
  }

 private:
  enum class Place {
    top,  // Nothing above it changes the order of its rows.
    under_limit,
    within,
  };

  idx_t next_table() { return query_.next_table++; }

  Plan project(Values values, Plan input) {
    Plan projection = make_uniq<LogicalProjection>(next_table(), std::move(values));
    projection->children.push_back(std::move(input));
    return projection;
  }

  void rename(const column_binding_map_t<ColumnBinding>& names) {
    const auto apply = [&](ColumnBinding& binding) {
      if (const auto found = names.find(binding); found != names.end()) binding = found->second;
    };
    for_each_operator(*query_.plan, [&](LogicalOperator& plan) {
      for_each_expression(plan,
                          [&](auto& value) { for_each_column(*value, [&](auto& named) { apply(named.binding); }); });
      if (plan.type != LOGICAL_DEPENDENT_JOIN) return;
      for (auto& outer : plan.Cast<LogicalDependentJoin>().correlated_columns) apply(outer.binding);
    });
  }

  // Ends a stage with `values` of `plan`, which becomes a scan of that. Returns the values as the scan gives them.
  Values end_stage(Plan& plan, Values values, LogicalOperator* body, std::optional<Totals> totals = {}) {
    constexpr std::size_t most_stages = 100;  // LIMIT
    if (stages_.size() == most_stages)
      throw NeedsFullRun(formatted("it would need over {} hidden tables", most_stages));
    BoundQuery stored;
    for (const auto& value : values) {
      if (!can_store(value->return_type))
        throw NeedsFullRun(formatted("it would have to keep values of type {}", value->return_type.ToString()));
      stored.names.push_back(formatted("c{}", stored.types.size()));
      stored.types.push_back(value->return_type);
    }
    stored.plan = project(std::move(values), std::move(plan));
    const Schema schema = result_schema(context_, stored.types, stored.names, {});
    auto& tables = evaluation_.inputs().tables;
    tables.push_back({{"kept rows", schema, {Scan{.schema = schema}}}});
    auto scan = scan_feed(context_, tables.size() - 1, next_table());
    Values read;
    for (idx_t i = 0; i < schema.size(); ++i) {
      read.push_back(BoundCastExpression::AddCastToType(
          context_, column(scan->returned_types[i], {scan->table_index, i}), stored.types[i]));
    }
    plan = std::move(scan);
    if (body == nullptr) body = stored.plan.get();
    stages_.push_back({std::move(stored), body, schema, std::move(totals), false, may_use_threads_});
    return read;
  }

  // Puts `values` above `plan`, in the place of the columns `replaced`. Any further values get no old name.
  void expose(Plan& plan, Values values, const vector<ColumnBinding>& replaced) {
    plan = project(std::move(values), std::move(plan));
    column_binding_map_t<ColumnBinding> names;
    for (idx_t i = 0; i < replaced.size(); ++i) names[replaced[i]] = {plan->Cast<LogicalProjection>().table_index, i};
    rename(names);
  }

  // The columns of `plan` that the rest of the query may use.
  Values needed_columns(LogicalOperator& plan) {
    Values columns;
    if (LogicalOperator* maker = maker_of_columns(plan)) {
      const auto types = types_of(*maker);
      for (idx_t i = 0; const auto& binding : maker->GetColumnBindings())
        columns.push_back(column(types[i++], binding));
      return columns;
    }
    column_binding_map_t<LogicalType> named;
    const std::function<void(LogicalOperator&)> collect = [&](LogicalOperator& each) {
      if (&each == &plan) return;
      for_each_expression(each, [&](auto& value) {
        for_each_column(*value, [&](const auto& used) { named.emplace(used.binding, used.return_type); });
      });
      for (const auto& child : each.children) collect(*child);
    };
    collect(*query_.plan);
    for (const auto& binding : plan.GetColumnBindings()) {
      if (named.contains(binding)) columns.push_back(column(named.at(binding), binding));
    }
    return columns;
  }

  static vector<LogicalType> types_of(LogicalOperator& maker) {
    if (maker.type != LOGICAL_PROJECTION) return types_of(*maker_of_columns(*maker.children[0]));
    vector<LogicalType> types;
    for (const auto& value : maker.expressions) types.push_back(value->return_type);
    return types;
  }

  // The constant that a column is, as every unused one has become.
  static Value constant_behind(LogicalOperator& plan, const Expression& named) {
    const LogicalOperator* maker = maker_of_columns(plan);
    if (maker == nullptr || maker->type != LOGICAL_PROJECTION) return nullptr;
    const auto& value = maker->expressions[named.Cast<BoundColumnRefExpression>().binding.column_index];
    return value->type == ExpressionType::VALUE_CONSTANT ? value->Copy() : nullptr;
  }

  // Ends a stage with the rows of `plan`, and with `keys`, which are expressions over those in the operator above.
  void keep_rows(Plan& plan, const std::vector<Value*>& keys = {}) {
    Values stored;
    const auto place_of = [&](Value value) {
      const auto found = std::ranges::find_if(stored, [&](const Value& known) { return known->Equals(*value); });
      const auto place = found - stored.begin();
      if (found == stored.end()) stored.push_back(std::move(value));
      return place;
    };
    std::vector<std::ptrdiff_t> key_places;
    for (Value* key : keys) {
      const auto type = (*key)->return_type;
      key_places.push_back(place_of(std::exchange(*key, constant(duckdb::Value(type)))));
    }
    vector<ColumnBinding> replaced;
    Values exposed;
    std::vector<std::ptrdiff_t> places;
    for (auto& needed : needed_columns(*plan)) {
      replaced.push_back(needed->Cast<BoundColumnRefExpression>().binding);
      places.push_back(exposed.emplace_back(constant_behind(*plan, *needed)) ? 0 : place_of(std::move(needed)));
    }
    if (stored.empty()) stored.push_back(constant(duckdb::Value::BOOLEAN(true)));
    const Values read = end_stage(plan, std::move(stored), nullptr);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (!exposed[i]) exposed[i] = read[places[i]]->Copy();
    }
    for (const auto place : key_places) exposed.push_back(read[place]->Copy());
    if (exposed.empty()) exposed.push_back(read[0]->Copy());
    expose(plan, std::move(exposed), replaced);
    for (idx_t i = 0; i < keys.size(); ++i) {
      *keys[i] = column((*keys[i])->return_type, {plan->Cast<LogicalProjection>().table_index, replaced.size() + i});
    }
  }

  // Adds the totals from which `call` is finished, and returns the place of the last. `argument` is null for count(*).
  std::size_t add_totals(LogicalAggregate& aggregate, Totals& totals, const BoundAggregateExpression& call,
                         const Expression* argument) {
    const auto add = [&](Totals::Kind kind, const std::string& name) {
      aggregate.expressions.push_back(bind_aggregate(context_, name,
                                                     argument != nullptr ? list_of(argument->Copy()) : Values(),
                                                     call.filter ? call.filter->Copy() : nullptr));
      totals.columns.push_back(kind);
    };
    if (argument == nullptr || call.function.name == "count") {
      add(Totals::Kind::count, call.function.name);
    } else if (argument->return_type.IsFloating()) {
      add(Totals::Kind::float_sum, "tablecast_float_total");
    } else {
      add(Totals::Kind::count, "count");
      add(Totals::Kind::sum, "sum");
    }
    return totals.keys + totals.columns.size();
  }

  Values end_totals(Plan& plan, const Totals& totals) {
    auto& aggregate = plan->Cast<LogicalAggregate>();
    aggregate.grouping_sets.assign(totals.keys == 0 ? 0 : 1, {});
    Values stored;
    for (const auto& key : aggregate.groups) {
      aggregate.grouping_sets[0].insert(stored.size());
      stored.push_back(column(key->return_type, {aggregate.group_index, stored.size()}));
    }
    for (idx_t i = 0; i < aggregate.expressions.size(); ++i) {
      Value total = column(aggregate.expressions[i]->return_type, {aggregate.aggregate_index, i});
      if (i > 0 && totals.columns[i - 1] == Totals::Kind::count && total->return_type != LogicalType::BIGINT) {
        // A sum of counts.
        auto count = make_uniq<BoundOperatorExpression>(ExpressionType::OPERATOR_COALESCE, LogicalType::BIGINT);
        count->children = list_of(BoundCastExpression::AddCastToType(context_, std::move(total), LogicalType::BIGINT),
                                  constant(duckdb::Value::BIGINT(0)));
        total = std::move(count);
      }
      stored.push_back(std::move(total));
    }
    return end_stage(plan, std::move(stored), aggregate.children[0].get(), totals);
  }

  // Puts an aggregate above `plan` that adds up the totals `read` by all their keys but the last.
  LogicalAggregate& add_up(Plan& plan, const Values& read, Totals& totals) {
    auto sums = make_uniq<LogicalAggregate>(next_table(), next_table(),
                                            list_of(bind_aggregate(context_, "count_star", {}, nullptr)));
    for (std::size_t place = totals.keys + 1; const auto kind : totals.columns) {
      Values arguments = list_of(read[place++]->Copy());
      const bool is_float = kind == Totals::Kind::float_sum;
      if (is_float) arguments.push_back(constant(duckdb::Value::INTEGER(1)));
      sums->expressions.push_back(
          bind_aggregate(context_, is_float ? "tablecast_float_totals" : "sum", std::move(arguments), nullptr));
    }
    --totals.keys;
    for (std::size_t i = 0; i < totals.keys; ++i) sums->groups.push_back(read[i]->Copy());
    sums->children.push_back(std::move(plan));
    plan = std::move(sums);
    return plan->Cast<LogicalAggregate>();
  }

  // `plan` is an aggregate that can_keep_totals(). With DISTINCT, it first keeps them for each value of that too.
  void keep_totals(Plan& plan, const vector<ColumnBinding>& replaced) {
    auto& aggregate = plan->Cast<LogicalAggregate>();
    const Values calls =
        std::exchange(aggregate.expressions, list_of(bind_aggregate(context_, "count_star", {}, nullptr)));
    const auto call_at = [&](std::size_t i) -> const auto& { return calls[i]->Cast<BoundAggregateExpression>(); };
    const Expression* distinct = distinct_argument(calls);
    if (distinct != nullptr) aggregate.groups.push_back(distinct->Copy());
    Totals totals{aggregate.groups.size()};
    std::vector<std::size_t> places(calls.size());
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const auto& call = call_at(i);
      if (!call.IsDistinct())
        places[i] = add_totals(aggregate, totals, call, call.children.empty() ? nullptr : call.children[0].get());
    }
    Values read = end_totals(plan, totals);
    if (distinct != nullptr) {
      auto& sums = add_up(plan, read, totals);
      for (std::size_t i = 0; i < calls.size(); ++i) {
        places[i] =
            call_at(i).IsDistinct() ? add_totals(sums, totals, call_at(i), read[totals.keys].get()) : places[i] - 1;
      }
      read = end_totals(plan, totals);
    }

    Values exposed;
    for (std::size_t i = 0; i < totals.keys; ++i) exposed.push_back(read[i]->Copy());
    for (std::size_t i = 0; i < calls.size(); ++i) exposed.push_back(finish(call_at(i), read, places[i]));
    if (exposed.empty()) exposed.push_back(read[0]->Copy());
    expose(plan, std::move(exposed), replaced);
  }

  Value finish(const BoundAggregateExpression& call, const Values& totals, std::size_t place) {
    const auto flag = [](bool is_set) { return constant(duckdb::Value::BOOLEAN(is_set)); };
    Value total = totals[place]->Copy();
    if (call.function.name.starts_with("count")) return total;
    const bool is_average = call.function.name != "sum";
    const LogicalType& type = call.children[0]->return_type;
    if (type.IsFloating())
      return bind_scalar(context_, "tablecast_float_value", list_of(std::move(total), flag(is_average)));
    if (!is_average) return total;
    return bind_scalar(
        context_, "tablecast_average",
        list_of(std::move(total), totals[place - 1]->Copy(), flag(type.InternalType() == PhysicalType::INT16)));
  }

  // DISTINCT is a GROUP BY of all columns. `input` gives the rows, and may be `plan` itself.
  void keep_distinct(Plan& plan, Plan& input) {
    const auto replaced = input->GetColumnBindings();
    auto aggregate = make_uniq<LogicalAggregate>(next_table(), next_table(), Values());
    aggregate->groups = needed_columns(*input);

    aggregate->children.push_back(std::move(input));
    plan = std::move(aggregate);
    keep_totals(plan, replaced);
  }

  // Whether storing its rows saves a stage above it from doing more than reading them.
  bool is_worth_keeping(LogicalOperator& plan) const {
    const auto is_input = [this](const LogicalOperator& each) {
      return input_fed_to(each).value_or(inputs_) < inputs_;
    };
    const auto does_work = [](const LogicalOperator& each) {
      return each.type != LOGICAL_PROJECTION && each.type != LOGICAL_GET && each.type != LOGICAL_UNION;
    };
    return has_any(plan, is_input) && has_any(plan, does_work) && stands_alone(plan);
  }

  // Calls that partition by different keys become operators of their own, one above the other.
  void part_windows(Plan& plan, Place place) {
    auto& upper = plan->Cast<LogicalWindow>();
    auto lower = make_uniq<LogicalWindow>(next_table());
    const idx_t old_index = std::exchange(upper.window_index, next_table());
    column_binding_map_t<ColumnBinding> names;
    const auto is_partitioned = [](const Value& call) {
      return !call->Cast<BoundWindowExpression>().partitions.empty();
    };
    for (idx_t i = 0; auto& call : std::exchange(upper.expressions, {})) {
      const bool may_join = is_partitioned(call);
      lower->expressions.push_back(std::move(call));
      auto& home = may_join && !shared_partitions(*lower).empty() ? *lower : upper;
      if (&home == &upper)
        upper.expressions.push_back(std::move(lower->expressions.back())), lower->expressions.pop_back();
      names[{old_index, i++}] = {home.window_index, home.expressions.size() - 1};
    }
    if (delicate_.contains(&upper)) delicate_.insert(lower.get());
    lower->children.push_back(std::move(upper.children[0]));
    upper.children[0] = std::move(lower);
    rename(names);
    cut(upper.children[0], Place::within);
    cut(plan, place);
  }

  // For an operator that takes groups of rows by `keys`, or all rows if there are none.
  void cut_around(Plan& plan, Place place, const std::vector<Value*>& keys) {
    const bool is_delicate = delicate_.contains(plan.get());
    if (!keys.empty() && group_keys(*plan).empty()) keep_rows(plan->children[0], keys);
    if (keys.empty() && is_worth_keeping(*plan->children[0])) keep_rows(plan->children[0]);
    // What may come out a little different a second time is stored, so that a difference cannot go unseen.
    if ((keys.empty() || is_delicate) && place != Place::top && !is_scalar_check(*plan)) keep_rows(plan);
  }

  // As DuckDB plans a subquery that gives one value. It has one row to read.
  static bool is_scalar_check(const LogicalOperator& plan) {
    return plan.type == LOGICAL_AGGREGATE_AND_GROUP_BY && !plan.expressions.empty() &&
           plan.expressions[0]->Cast<BoundAggregateExpression>().function.name == "first" &&
           !plan.expressions[0]->Cast<BoundAggregateExpression>().order_bys;
  }

  void cut_join(LogicalComparisonJoin& join) {
    // A changed row of the subquery takes in all those that share its key. That would be dear if they had to be joined.
    const auto is_join = [](const LogicalOperator& each) {
      return each.children.size() == 2 && each.type != LOGICAL_UNION;
    };
    if (std::ranges::contains(std::array{JoinType::MARK, JoinType::SEMI, JoinType::ANTI}, join.join_type) &&
        has_any(*join.children[1], is_join) && is_worth_keeping(*join.children[1])) {
      keep_rows(join.children[1]);
    }
    std::vector<JoinCondition*> equalities;
    for (auto& condition : join.conditions) {
      if (condition.comparison != ExpressionType::COMPARE_EQUAL &&
          condition.comparison != ExpressionType::COMPARE_NOT_DISTINCT_FROM)
        continue;
      equalities.push_back(&condition);
    }
    const auto is_stored = [&](std::size_t side, const JoinCondition& condition) {
      const auto origin = origin_of(*join.children[side], side == 0 ? *condition.left : *condition.right);
      const bool takes_any = join.join_type != JoinType::OUTER && condition.comparison == ExpressionType::COMPARE_EQUAL;
      return origin && (origin->gives_whole_groups || (takes_any && origin->columns.size() == 1));
    };
    const auto links = [&](const JoinCondition* condition) {
      return is_stored(0, *condition) && is_stored(1, *condition);
    };
    if (equalities.empty() || std::ranges::any_of(equalities, links) ||
        !std::ranges::all_of(join.children, [](const Plan& child) { return reads_a_table(*child); })) {
      return;
    }
    for (const std::size_t side : {0, 1}) {
      if (std::ranges::all_of(equalities, [&](const auto* condition) { return is_stored(side, *condition); })) continue;
      std::vector<Value*> keys;
      for (auto* condition : equalities) keys.push_back(side == 0 ? &condition->left : &condition->right);
      keep_rows(join.children[side], keys);
    }
  }

  void cut(Plan& plan, Place place) {
    std::vector<Value*> keys;
    switch (plan->type) {
      case LOGICAL_AGGREGATE_AND_GROUP_BY: {
        auto& aggregate = plan->Cast<LogicalAggregate>();
        const bool is_plain = aggregate.grouping_sets.size() <= 1 && aggregate.grouping_functions.empty();
        if (is_plain && can_keep_totals(plan->expressions)) return keep_totals(plan, plan->GetColumnBindings());
        for (auto& key : aggregate.groups) keys.push_back(&key);
        return cut_around(plan, place, is_plain ? keys : std::vector<Value*>());
      }
      case LOGICAL_DISTINCT:
        if (!plan->Cast<LogicalDistinct>().order_by) return keep_distinct(plan, plan->children[0]);
        for (auto& key : plan->Cast<LogicalDistinct>().distinct_targets) keys.push_back(&key);
        return cut_around(plan, place, keys);
      case LOGICAL_WINDOW: {
        const auto shared = shared_partitions(*plan);
        bool has_partitions = false;
        for (auto& call : plan->expressions) {
          for (auto& key : call->Cast<BoundWindowExpression>().partitions) {
            has_partitions = true;
            if (std::ranges::any_of(shared, [&](const Expression* each) { return each->Equals(*key); }))
              keys.push_back(&key);
          }
        }
        return has_partitions && shared.empty() ? part_windows(plan, place) : cut_around(plan, place, keys);
      }
      case LOGICAL_UNION:
        if (!std::exchange(plan->Cast<LogicalSetOperation>().setop_all, true)) keep_distinct(plan, plan);
        return;
      case LOGICAL_EXCEPT:
      case LOGICAL_INTERSECT:
        for (auto& child : plan->children) {
          if (group_keys(*plan).empty() && reads_a_table(*child)) keep_rows(child);
        }
        return;
      case LOGICAL_ORDER_BY:
        if (place == Place::within) {
          plan = std::move(plan->children[0]);
        } else if (is_worth_keeping(*plan->children[0])) {
          keep_rows(plan->children[0]);
        }
        return;
      case LOGICAL_LIMIT:
        if (place != Place::top) keep_rows(plan);
        return;
      case LOGICAL_COMPARISON_JOIN: return cut_join(plan->Cast<LogicalComparisonJoin>());
      default: return;
    }
  }

  void visit(Plan& plan, Place place) {
    const bool keeps_order =
        plan->type == LOGICAL_PROJECTION || plan->type == LOGICAL_FILTER || plan->type == LOGICAL_UNNEST;
    is_ordered_ |= plan->type == LOGICAL_ORDER_BY && place == Place::top;
    const Place below = plan->type == LOGICAL_LIMIT ? (place == Place::top ? place : Place::under_limit)
                        : keeps_order               ? place
                                                    : Place::within;
    for (auto& child : plan->children) visit(child, below);
    if (!keeps_order && reads_a_table(*plan) && stands_alone(*plan)) cut(plan, place);
  }

  Evaluation& evaluation_;
  ClientContext& context_;
  BoundQuery query_;
  const std::size_t inputs_;                   // How many of the tables are the query's own.
  std::set<const LogicalOperator*> delicate_;  // Those that depend slightly on the order of their rows.
  bool may_use_threads_ = true;
  bool is_ordered_ = false;
  std::vector<Stage> stages_;
};

// The operator under `plan` whose columns it only passes on, all of them and in order.
LogicalOperator& source_of_columns(LogicalOperator& plan) {
  if (plan.type != LOGICAL_PROJECTION) return plan;
  const auto passes = [](const Value& value, const ColumnBinding& binding) {
    return value->type == ExpressionType::BOUND_COLUMN_REF &&
           value->Cast<BoundColumnRefExpression>().binding == binding;
  };
  LogicalOperator& child = *plan.children[0];
  return std::ranges::equal(plan.expressions, child.GetColumnBindings(), passes) ? source_of_columns(child) : plan;
}

}  // namespace

std::vector<Stage> split_into_stages(Evaluation& evaluation, BoundQuery query) {
  return Splitter(evaluation, std::move(query)).split();
}

LogicalGet* scan_appended_to(LogicalOperator& plan, std::size_t own) {
  // A CTE that is left may have taken the place of a table in one that was copied.
  if (has_any(plan, [](const LogicalOperator& each) { return each.type == LOGICAL_MATERIALIZED_CTE; })) return nullptr;
  LogicalOperator* first = &source_of_columns(plan);
  if (first->type != LOGICAL_UNION) return nullptr;
  while (first->type == LOGICAL_UNION && first->Cast<LogicalSetOperation>().setop_all)
    first = &source_of_columns(*first->children[0]);
  if (input_fed_to(*first) != own) return nullptr;
  auto& scan = first->Cast<LogicalGet>();
  for (idx_t i = 0; const auto& read : scan.GetColumnIds()) {
    if (read.GetPrimaryIndex() != i++) return nullptr;
  }
  return &scan;
}

}  // namespace tablecast::sql
