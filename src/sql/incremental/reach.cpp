#include "sql/incremental/reach.h"

#include <algorithm>
#include <set>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "diff/projection.h"
#include "sql/incremental/reach_graph.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::sql {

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
