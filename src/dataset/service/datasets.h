// The server's datasets, kept open and in step with their definitions.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/bulk/transactions.h"
#include "dataset/objects/objects.h"
#include "engine/definitions/dataset_record.h"
#include "engine/editor.h"
#include "run/stream/stream.h"

namespace tablecast::dataset {

// What the data APIs use of an open dataset. Hold it for one request only: `apply` waits for its holders.
struct OpenDataset {
  const ObjectSchemas& schemas;
  Objects& objects;
  Transactions& transactions;
};

// It holds no secret.
struct DatasetReport {
  std::string location_type;
  std::map<std::string, std::string> location_fields;  // An embedded one has `path`.
  ObjectSchemas schemas;
  std::vector<std::string> topics;
  bool enable_events = false;
  bool captures = false;
  std::optional<std::chrono::seconds> capture_interval;
  std::optional<Timestamp> last_capture;  // Only with an interval.
  run::StreamReport stream;
};

// An edit that may define datasets.
struct DatasetEdit {
  ProjectKey project;
  std::map<std::string, JsonObject> definitions;  // By the collection's present name, each as parse_dataset takes it.
  std::function<engine::Edit(const engine::DatasetRecords&)> make;
  bool dry_run = false;
  // Called, before anything is reached or changed, with each change that only an admin may make, such as "Changing the
  // connection of 'sales'". It may throw.
  std::function<void(const std::string&)> authorize;
};

struct EditOutcome {
  std::vector<PlanKey> plans;  // Resumed or opened.
  std::vector<std::string> warnings;
};

// Thread-safe. Those that take a name throw `not_found`, suggesting the nearest, and wait while it is being changed.
class Datasets {
 public:
  Datasets(engine::DataFolder& folder, const engine::TopologySource& topologies, engine::Editor& editor,
           engine::PlanControl& plans, engine::Streams& streams, events::Topics& topics);
  ~Datasets();

  std::shared_ptr<const OpenDataset> open(std::string_view project, std::string_view name);
  DatasetReport report(std::string_view project, std::string_view name);
  // Tries the location, and returns a line on what it found. Throws what is wrong, also if its changes are not
  // followed.
  std::string check(std::string_view project, std::string_view name);
  // Returns once the events of all that is pending can be read, and the tables hold it. With `full`, they are then
  // loaded afresh.
  void capture(std::string_view project, std::string_view name, bool full);

  // Checks everything, routes what is pending by the old definitions, migrates the locations, and makes the edit. If
  // that fails, all that can remain is empty tables and columns in a location.
  EditOutcome edit(const DatasetEdit& edit);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The connection of the outside location that a request or a collection's connection names. None for an embedded one.
std::optional<Connection> location_connection(const JsonObject& request, const Home& home);
std::optional<Connection> location_connection(const Connection& stored, const Home& home);

}  // namespace tablecast::dataset
