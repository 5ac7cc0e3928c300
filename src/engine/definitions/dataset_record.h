// How the catalog holds a dataset: as its collection's connection, which is sealed, and one built-in function that
// writes a table for each schema. What the connection says is for dataset::Datasets alone to read.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/scheduling/topology.h"

namespace tablecast::engine {

constexpr std::string_view dataset_connection_type = "dataset";
// Not a name that a user can give.
constexpr std::string_view dataset_function_name = "dataset-changes";

struct DatasetRecord {
  std::string id;  // Kept in the clear, as the `entry` of the function, so that it outlasts a lost key.
  Connection connection;
  std::vector<std::string> schemas;
  Path file;  // For error messages.
};

using DatasetRecords = std::map<std::string, DatasetRecord>;  // By the name of the collection.

inline bool is_dataset(const Collection& collection) { return collection.connection_type == dataset_connection_type; }
// Null unless the collection is a dataset.
const Function* dataset_function(const Topology& topology, const Collection& collection);

// Within an Edit. False if the collection was that dataset already.
bool write_dataset(catalog::Catalog& catalog, const Topology& topology, const Collection& collection,
                   const DatasetRecord& record);

// For what would take a dataset apart. Both throw `conflict`.
void refuse_if_built_in(const Function& function);
void refuse_connection_if_dataset(const Collection& collection);

}  // namespace tablecast::engine
