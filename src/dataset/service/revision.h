// A change of one dataset's definition, or its first: whether that would lose data, and the work that must be done in
// its location, the database that holds its objects, before the catalog changes.
#pragma once

#include <memory>
#include <string>

#include "dataset/definition/stored_dataset.h"
#include "engine/definitions/dataset_record.h"
#include "engine/topology_source.h"

namespace tablecast::dataset {

// The mark that stands from before a migration until the catalog agrees with the location.
std::string migration_mark(const std::string& id);

// Frees a dataset's outside tables for the next dataset, and removes what else it had, including what its stream's
// `notes` tell of. It can be repeated.
void release_dataset(const StoredDataset& dataset, const std::string& notes, engine::DataFolder& folder,
                     events::Topics& topics, const std::stop_token& stop);

class Revision {
 public:
  struct Subject {
    ProjectKey project;
    std::string name;
    std::string id;                                // Empty unless it is a dataset already.
    std::shared_ptr<const StoredDataset> current;  // Null too if its definition cannot be read.
    FunctionKey function;
  };

  // Throws if the definition is wrong. It connects only if the location has moved, and changes nothing.
  Revision(engine::DataFolder& folder, const engine::TopologySource& topologies, events::Topics& topics,
           Subject subject, const JsonObject& request);

  const Subject& subject() const { return subject_; }
  const StoredDataset& wanted() const { return wanted_; }
  bool changes_anything() const { return !subject_.current || subject_.current->connection != wanted_.connection; }
  engine::DatasetRecord record() const;

  // Throws if objects would be lost or left behind, or the location refuses. Changes nothing.
  void check() const;
  void migrate() const;
  // After migrate(), whether or not that succeeded. `is_made` says whether the catalog has the new definition.
  void conclude(bool is_made) const;

 private:
  Location location_of(const StoredDataset& dataset) const;
  std::string claim() const;
  std::string unused_id() const;
  bool has_moved() const;
  bool holds_objects(Location& current, const std::string& schema) const;
  bool is_empty() const;

  engine::DataFolder& folder_;
  const engine::TopologySource& topologies_;
  events::Topics& topics_;
  Subject subject_;
  std::string origin_;
  StoredDataset wanted_;
};

}  // namespace tablecast::dataset
