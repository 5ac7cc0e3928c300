#include "engine/reading/sql_names.h"

#include <algorithm>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "run/sql_file.h"

namespace tablecast::engine {

std::vector<QualifiedName> table_names(const Topology& topology, ProjectKey project) {
  std::vector<QualifiedName> names;
  for (const auto& [key, table] : topology.tables()) {
    if (table.project == project) names.push_back(table.name);
  }
  return names;
}

QualifiedName match_table(const QualifiedName& written, const std::vector<QualifiedName>& tables) {
  const bool is_anywhere = written.collection.empty();
  std::set<QualifiedName> exact;
  std::set<QualifiedName> loose;
  for (const auto& table : tables) {
    const QualifiedName wanted{is_anywhere ? table.collection : written.collection, written.name};
    if (table == wanted) exact.insert(table);
    if (to_lower(table.text()) == to_lower(wanted.text())) loose.insert(table);
  }
  const auto& matches = exact.empty() ? loose : exact;
  if (matches.size() <= 1) return matches.empty() ? written : *matches.begin();
  std::vector<std::string> names;
  for (const auto& table : matches) names.push_back(table.collection + "." + table.name);
  fail(Code::invalid, "'{}' could be {}. Write one of those", written.name, join(names, " or "));
}

void check_distinct_in_sql(const std::vector<QualifiedName>& tables) {
  std::map<std::string, QualifiedName> seen;
  for (const auto& table : tables) {
    const QualifiedName& first = seen.emplace(to_lower(table.text()), table).first->second;
    if (first != table) {
      fail(Code::invalid, "The tables '{}' and '{}' differ only in case, so one query cannot read both", first.text(),
           table.text());
    }
  }
}

void match_sql_inputs(workers::Declaration& function, std::string_view collection, std::vector<QualifiedName> tables) {
  if (!run::is_sql_file(function.file)) return;
  tables.push_back({std::string(collection), function.name});
  Json& definition = function.definition;
  std::vector<TableReference> inputs;
  std::vector<QualifiedName> read;
  std::vector<std::string> spellings;
  at_place(function.place, [&] {
    for (const auto& text : JsonObject(definition).texts("inputs")) {
      auto input = parse_reference(text, collection);
      input.table = match_table(input.table, tables);
      if (std::ranges::contains(inputs, input)) continue;
      const auto selector = text.substr(std::min(text.find('@'), text.size()));
      spellings.push_back((text.contains('/') ? input.table.text() : input.table.name) + selector);
      read.push_back(input.table);
      inputs.push_back(std::move(input));
    }
    check_distinct_in_sql(read);
  });
  definition["inputs"] = spellings;
}

}  // namespace tablecast::engine
