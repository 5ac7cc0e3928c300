#include "api/graphql/merging.h"

#include <algorithm>
#include <map>

namespace tablecast::api::graphql {
namespace {

bool are_same(const std::vector<Argument>& some, const std::vector<Argument>& others);

bool is_same(const Literal& one, const Literal& other) {
  return one.kind == other.kind && one.text == other.text && std::ranges::equal(one.items, other.items, is_same) &&
         are_same(one.fields, other.fields);
}

// In any order.
bool are_same(const std::vector<Argument>& some, const std::vector<Argument>& others) {
  if (some.size() != others.size()) return false;
  std::map<std::string_view, const Literal*> values;
  for (const auto& argument : some) values.emplace(argument.name, &argument.value);
  return std::ranges::all_of(others, [&](const Argument& other) {
    const auto found = values.find(other.name);
    return found != values.end() && is_same(*found->second, other.value);
  });
}

}  // namespace

void check_merging(const Document& document, const SelectionSets& sets) {
  for (const auto& group : group_fields(document, sets, [](const Selection& /*any*/) { return true; })) {
    const Selection& first = *group.front();
    for (const Selection* other : group) {
      if (other == &first || (other->name == first.name && are_same(first.arguments, other->arguments))) continue;
      const auto difference = other->name == first.name
                                  ? "their arguments differ"
                                  : formatted("one is '{}' and one '{}'", first.name, other->name);
      throw Fault(
          {Code::invalid, formatted("Two fields are called '{}', but {}. Give one an alias", first.key, difference)},
          {first.place, other->place});
    }
    check_merging(document, selections_under(group));
  }
}

}  // namespace tablecast::api::graphql
