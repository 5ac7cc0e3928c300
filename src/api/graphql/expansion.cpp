#include "api/graphql/expansion.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/limits.h"

namespace tablecast::api::graphql {
namespace {

// Types refer to each other, so each of these multiplies the size of an introspection's reply.
constexpr std::array<std::string_view, 4> member_lists{"fields", "inputFields", "interfaces", "possibleTypes"};
constexpr int nested_member_lists = 2;  // LIMIT

class Expansion {
 public:
  explicit Expansion(const Document& document) : document_(document) {}

  std::set<const Fragment*> reach(const Operation& operation) {
    walk(operation.selections, {});
    return std::exchange(reached_, {});
  }

 private:
  struct Level {
    int depth = 0;
    bool is_introspection = false;
    int member_lists = 0;
  };

  void walk(const std::vector<Selection>& selections, Level level) {
    ++level.depth;
    for (const auto& selection : selections) {
      if (level.depth > limits::graphql_depth) {
        reject_as_too_large(selection.place, "Selections may be nested {} levels deep", limits::graphql_depth);
      }
      if (++count_ > limits::graphql_fields) {
        reject_as_too_large(selection.place, "A document may select {} fields, once its fragments are expanded",
                            limits::graphql_fields);
      }
      if (selection.kind == Selection::Kind::spread) {
        enter(selection, level);
      } else {
        walk(selection.selections, selection.kind == Selection::Kind::field ? under(selection, level) : level);
      }
    }
  }

  static Level under(const Selection& field, Level level) {
    level.is_introspection = level.is_introspection || field.name == "__schema" || field.name == "__type";
    if (level.is_introspection && std::ranges::contains(member_lists, field.name) &&
        ++level.member_lists > nested_member_lists) {
      reject_as_too_large(field.place, "Introspection may nest lists of fields {} levels deep", nested_member_lists);
    }
    return level;
  }

  void enter(const Selection& spread, Level level) {
    const Fragment* fragment = document_.fragment(spread.name);
    if (fragment == nullptr) return;
    if (std::ranges::contains(open_, fragment)) reject(spread.place, "The fragment '{}' spreads itself", spread.name);
    reached_.insert(fragment);
    open_.push_back(fragment);
    walk(fragment->selections, level);
    open_.pop_back();
  }

  const Document& document_;
  std::size_t count_ = 0;
  std::vector<const Fragment*> open_;
  std::set<const Fragment*> reached_;
};

struct Grouping {
  const Document& document;
  const std::function<bool(const Selection&)>& is_included;
  std::vector<FieldGroup> groups;
  std::map<std::string_view, std::size_t> indexes;
  std::set<std::string_view> spread;

  void add(const std::vector<Selection>& selections) {
    for (const auto& selection : selections) {
      if (!is_included(selection)) continue;
      if (selection.kind == Selection::Kind::field) {
        const auto [index, is_new] = indexes.emplace(selection.key, groups.size());
        if (is_new) groups.emplace_back();
        groups[index->second].push_back(&selection);
      } else if (selection.kind == Selection::Kind::inline_fragment) {
        add(selection.selections);
      } else if (spread.insert(selection.name).second) {
        add(document.fragment(selection.name)->selections);
      }
    }
  }
};

}  // namespace

std::vector<std::set<const Fragment*>> check_expansion(const Document& document) {
  Expansion expansion(document);
  std::vector<std::set<const Fragment*>> reached;
  for (const auto& operation : document.operations) reached.push_back(expansion.reach(operation));
  return reached;
}

std::vector<FieldGroup> group_fields(const Document& document, const SelectionSets& sets,
                                     const std::function<bool(const Selection&)>& is_included) {
  Grouping grouping{document, is_included};
  for (const auto* selections : sets) grouping.add(*selections);
  return std::move(grouping.groups);
}

SelectionSets selections_under(const FieldGroup& group) {
  SelectionSets sets;
  for (const Selection* field : group) sets.push_back(&field->selections);
  return sets;
}

}  // namespace tablecast::api::graphql
