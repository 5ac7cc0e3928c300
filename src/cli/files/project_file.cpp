#include "cli/files/project_file.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/files/definition_file.h"
#include "model/retention.h"

namespace tablecast::cli {
namespace {

using Kind = YamlNode::Kind;

// An empty value has none. With no `names`, any will do.
const std::vector<YamlNode>& entries_of(const DefinitionFile& file, const YamlNode& map,
                                        const std::vector<std::string>& names = {}) {
  if (map.kind != Kind::map && map.kind != Kind::null) {
    file.refuse(map, formatted("'{}' must have lines of 'name: value' under it", map.key));
  }
  file.check_entries(map);
  for (const auto& entry : map.children) {
    if (names.empty() || std::ranges::contains(names, entry.key)) continue;
    file.refuse(entry, formatted("'{}' is not supported here{}", entry.key, suggestion(entry.key, names)));
  }
  return map.children;
}

std::string read_keep(const DefinitionFile& file, const YamlNode& node) {
  auto keep = file.value_of(node).text;
  try {
    parse_retention(keep);
  } catch (const Error& error) {
    file.refuse(node, error.what());
  }
  return keep;
}

Json read_collections(const DefinitionFile& file, const YamlNode& node) {
  Json collections = Json::object();
  for (const auto& collection : entries_of(file, node)) {
    Json& fields = collections[collection.key] = Json::object();
    for (const auto& field : entries_of(file, collection, {"keep"})) fields[field.key] = read_keep(file, field);
  }
  return collections;
}

}  // namespace

Json read_project_file(const Path& project) {
  const Path path = project / "tablecast.yaml";
  if (const Path misnamed = project / "tablecast.yml"; exists(misnamed)) {
    fail(Code::invalid, "{}: The project file must be named {}", misnamed.string(), path.filename().string());
  }
  if (!exists(path)) return nullptr;
  const DefinitionFile file(path);
  entries_of(file, file.root(), {"kind", "apiVersion", "spec"});
  file.check_envelope(file.root());
  if (const auto& kind = file.required("kind"); kind.text != "projectDef")
    file.refuse(kind, "'kind' must be projectDef");

  Json spec = Json::object();
  for (const auto& entry : entries_of(file, file.required("spec"), {"keep", "collections"})) {
    spec[entry.key] = entry.key == "keep" ? Json(read_keep(file, entry)) : read_collections(file, entry);
  }
  return spec;
}

}  // namespace tablecast::cli
