#include "engine/upkeep/erase_reach.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "catalog/failures.h"

namespace tablecast::engine {

std::vector<TableKey> copies_of(const Topology& topology, const Table& table) {
  if (!table.writer) return {};
  const auto& outputs = topology.graph().node(*table.writer).outputs;
  const auto& rules = topology.functions().at(*table.writer).definition->rules;
  const auto slot = static_cast<std::size_t>(std::ranges::find(outputs, table.key) - outputs.begin());
  if (slot >= rules.size()) return {};
  return {std::from_range,
          rules[slot].copies() | std::views::transform([&](std::size_t output) { return outputs[output]; })};
}

bool any_in(const std::vector<TableKey>& some, const TableKeys& tables) {
  return std::ranges::any_of(some, [&](TableKey table) { return tables.contains(table); });
}

bool EraseReach::touches(const Topology& topology, FunctionKey function) const {
  const auto& node = topology.graph().node(function);
  return any_in(node.outputs, erased) || any_in(node.inputs, erased) || any_in(node.references, erased) ||
         past_users.contains(function);
}

std::vector<Unreached> list_unreached(catalog::Catalog& catalog, const Topology& topology, const EraseReach& reach) {
  const TableKeys& erased = reach.erased;
  TableKeys derived = erased;
  TableKeys origins = erased;
  TableKeys siblings;
  for (const auto key : topology.functions() | std::views::keys) {
    const auto& outputs = topology.graph().node(key).outputs;
    if (any_in(outputs, erased)) {
      siblings.insert_range(outputs);
    } else if (reach.past_users.contains(key)) {
      derived.insert_range(outputs);
    }
  }
  for (std::size_t known = 0;
       std::exchange(known, derived.size() + origins.size()) != derived.size() + origins.size();) {
    for (const auto key : topology.functions() | std::views::keys) {
      const auto& node = topology.graph().node(key);
      if (any_in(node.inputs, derived)) derived.insert_range(node.outputs);
      if (any_in(node.outputs, origins)) origins.insert_range(node.inputs);
    }
  }
  std::set<std::pair<std::string_view, std::string>> places;
  const auto add = [&](std::string_view kind, ProjectKey project, const std::string& name) {
    const Project& owner = topology.project(project);
    if (owner.kind != ProjectKind::preview)
      places.emplace(kind, owner.kind == ProjectKind::plain ? name : formatted("{} in {}", name, owner.name));
  };
  for (const auto& [key, table] : topology.tables()) {
    if (erased.contains(key)) continue;
    if (reach.relatives.contains(key)) {
      places.emplace("table of another project",
                     formatted("{} in {}", table.name.text(), topology.project(table.project).name));
    } else if (derived.contains(key) || origins.contains(key)) {
      add(derived.contains(key) ? "derived table" : "upstream table", table.project, table.name.text());
    } else if (siblings.contains(key)) {
      add("table of the same function", table.project, table.name.text());
    }
  }
  for (const auto& [key, function] : topology.functions()) {
    const auto& node = topology.graph().node(key);
    const auto kind = function.definition->kind;
    if (kind == FunctionKind::subscriber && any_in(node.inputs, derived))
      add("destination", function.project, function.name.text());
    if (function.definition->is_source() && any_in(node.outputs, origins)) {
      const bool is_dataset = kind == FunctionKind::dataset;
      add(is_dataset ? "dataset and its topics" : "source", function.project,
          is_dataset ? function.name.collection : function.name.text());
    }
    if (reach.own_mirrors.contains(key)) add("mirror", function.project, function.name.text());
    if (!reach.touches(topology, key)) continue;
    // Only a topic that has been configured can have sent its events on.
    if (catalog::Failures(catalog.database).sealed_topic(function.project)) add("topic", function.project, "_failures");
    if (!catalog.states.get(key).attributes.empty()) add("ctx values", function.project, function.name.text());
  }
  std::vector<Unreached> list;
  list.reserve(places.size() + 1);
  for (const auto& [kind, name] : places) list.push_back({kind, name});
  list.push_back({"backups", "any that was taken before now"});
  return list;
}

}  // namespace tablecast::engine
