// A dataset's definition as the catalog keeps it, and what else on this server belongs to the dataset.
#pragma once

#include <string>

#include "dataset/definition/dataset_definition.h"
#include "engine/data_folder.h"

namespace tablecast::dataset {

struct StoredDataset {
  // Random. It names the embedded file and the marks, and claims outside tables, so none depends on the dataset's name.
  std::string id;
  DatasetDefinition definition;
  Connection connection;  // For engine::DatasetRecord.

  static StoredDataset of_request(const JsonObject& request, const std::string& id, const Home& home);
  static StoredDataset of_connection(Connection connection, const Home& home);

  void set_id(const std::string& new_id);
  // Whether it says the same, even if its file has moved.
  bool means_the_same(const StoredDataset& other) const;
  LocationSettings location(engine::DataFolder& folder) const;
};

// These go by the id alone, so they serve for a definition that can no longer be read.
std::string id_of_dataset(const Connection& connection);
Path embedded_file(const Home& home, const std::string& id);
std::string mark_prefix(const std::string& id);
// Removes its embedded file and its marks.
void erase_dataset(const std::string& id, const Home& home, events::Topics& topics);

}  // namespace tablecast::dataset
