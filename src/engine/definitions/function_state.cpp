#include "engine/definitions/function_state.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "engine/reading/table_reading.h"

namespace tablecast::engine {
namespace {

std::set<TableKey> tables_with_cursors(const Topology& topology, const Function& function) {
  std::set<TableKey> tables;
  for (const auto& input : function.definition->inputs) {
    if (input.selector.has_cursor()) tables.insert(topology.table(function.project, input.table).key);
  }
  return tables;
}

void move_cursor(catalog::Catalog& catalog, const Topology& topology, const Function& function, std::string_view text) {
  const auto at = text.find('@');
  if (at == std::string_view::npos) fail(Code::invalid, "A cursor is TABLE@VERSION or TABLE@NONE, not '{}'", text);
  const Table& table = topology.table(function.project, parse_table_name(text.substr(0, at), function.name.collection));
  if (!tables_with_cursors(topology, function).contains(table.key)) {
    fail(Code::invalid, "{} has no cursor on '{}': it does not read it with @NEW or @CHANGES", function.name.text(),
         table.name.text());
  }
  const auto version = text.substr(at + 1);
  catalog.states.set_cursor(function.key, table.key,
                            version == "NONE" ? 0 : one_version(catalog.versions, table, version).number);
}

}  // namespace

StateReport report_state(catalog::Reader& catalog, const Topology& topology, const Function& function) {
  auto state = catalog.states.get(function.key);
  StateReport report{std::move(state.attributes)};
  for (const auto table : tables_with_cursors(topology, function)) {
    report.cursors.push_back(
        {topology.tables().at(table).name.text(), catalog.versions.find(table, state.cursors[table])});
  }
  if (const auto intent = catalog.states.intent(function.key)) report.unsettled_delivery = intent->delivery;
  return report;
}

void change_state(Editor& editor, const Function& function, const StateChange& change) {
  auto& catalog = editor.catalog();
  const Edit edit = [&](const Topology& topology) {
    const Function& current = topology.function(function.project, function.name);
    auto attributes = catalog.states.get(current.key).attributes;
    for (const auto& [name, value] : change.attributes) attributes[name] = value;
    // The round trip drops the nulls and checks the size.
    catalog.states.set_attributes(current.key, attributes_from_json(to_json(attributes)));
    for (const auto& cursor : change.cursors) move_cursor(catalog, topology, current, cursor);
    if (!change.new_history) return;
    if (current.definition->kind != FunctionKind::subscriber) fail(Code::invalid, "Only a subscriber has a history");
    catalog.states.start_new_history(current.key);
  };
  if (change.delivered) {
    editor.check(edit);
    editor.settle_by_hand(function.key, *change.delivered);
  }
  editor.edit(edit, {function.key});
}

}  // namespace tablecast::engine
