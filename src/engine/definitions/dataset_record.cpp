#include "engine/definitions/dataset_record.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "model/code.h"

namespace tablecast::engine {
namespace {

std::string definition_text(const Collection& collection, const DatasetRecord& record) {
  Json keys = Json::object();
  for (const auto& schema : record.schemas) keys[schema] = Json::array({"id"});
  return to_text({{"kind", to_string(FunctionKind::dataset)},
                  {"name", record.id},
                  {"description", "Stores the dataset's changes as versions of its tables"},
                  {"folder", collection.name},
                  {"file", record.file.filename().string()},
                  {"outputs", record.schemas},
                  {"keys", std::move(keys)}});
}

}  // namespace

const Function* dataset_function(const Topology& topology, const Collection& collection) {
  return topology.find_function(collection.project, {collection.name, std::string(dataset_function_name)});
}

bool write_dataset(catalog::Catalog& catalog, const Topology& topology, const Collection& collection,
                   const DatasetRecord& record) {
  if (collection.connection && catalog.connections.equals(*collection.connection, record.connection)) return false;
  catalog.connections.set(collection.key, record.connection);
  const Function* existing = dataset_function(topology, collection);
  const auto function = existing != nullptr
                            ? existing->key
                            : catalog.definitions.add_function(collection.key, std::string(dataset_function_name));
  const auto no_code = to_archive({});
  catalog.definitions.add_archive(content_hash(no_code), no_code);
  catalog.definitions.set_code(function, content_hash(no_code), definition_text(collection, record));
  for (const auto& schema : record.schemas) catalog.definitions.add_table_if_missing(collection.key, schema);
  return true;
}

void refuse_if_built_in(const Function& function) {
  if (function.definition->kind != FunctionKind::dataset) return;
  fail(Code::conflict, "{} is part of the dataset '{}'. Change the dataset's file, or delete its collection",
       function.name.text(), function.name.collection);
}

void refuse_connection_if_dataset(const Collection& collection) {
  if (!is_dataset(collection)) return;
  fail(
      Code::conflict,
      "The collection '{}' is a dataset, so it cannot have a connection. To drop the dataset, delete the collection or "
      "use apply --prune",
      collection.name);
}

}  // namespace tablecast::engine
