// Keeps a RunningDataset open for each dataset that is defined, and lends them to requests.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <set>

#include "dataset/service/running_dataset.h"

namespace tablecast::dataset {

// Thread-safe. Datasets are known by their ids.
class Registry {
 public:
  // Keeps datasets from being lent out, and update() from starting or stopping them.
  class Hold {
   public:
    // Waits for an earlier hold on them, and then for their borrowers.
    Hold(Registry& registry, std::set<std::string> ids);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    // Null if it is stopped.
    RunningDataset* running(const std::string& id) const;
    void stop(const std::string& id) const;
    // Under the definition that the catalog has now. Its feed is left to the caller.
    RunningDataset& open(const std::string& id) const;

   private:
    Registry& registry_;
    std::set<std::string> ids_;
  };

  struct Lease {
    std::shared_ptr<const StoredDataset> stored;
    std::shared_ptr<RunningDataset> running;  // The lease ends with its last copy.
  };

  Registry(engine::DataFolder& folder, const engine::TopologySource& topologies, engine::PlanControl& plans,
           const engine::Streams& streams, events::Topics& topics)
      : folder_(folder), topologies_(topologies), plans_(plans), streams_(streams), topics_(topics) {}

  // Opens, reopens and drops datasets to match the catalog, and tells the topics. What fails is kept for borrow().
  void update();
  // Stops a dataset that the catalog has lost, ahead of the update() that will drop it.
  void close_deleted(const std::string& id);

  // Throws `not_found`, suggesting the nearest name. Waits while it is held, but not for the engine.
  Lease borrow(std::string_view project, std::string_view name);
  // Null if there is none, or it cannot be read.
  std::shared_ptr<const StoredDataset> stored(const std::string& id) const;

 private:
  struct Entry {
    engine::Function function;
    std::optional<ConnectionKey> connection;
    std::shared_ptr<const StoredDataset> stored;
    std::unique_ptr<RunningDataset> running;
    bool is_paused = false;    // The server, when it was last read.
    bool is_outdated = false;  // It must be opened or started before it is lent out.
    std::optional<Error> failure;
    int borrowers = 0;
  };

  std::set<std::string> read_definitions(const engine::Topology& topology) REQUIRES(updating_);
  void define_topics() REQUIRES(updating_);
  // Null if there is none. It stays, and may be read, for as long as `updating_` is held.
  Entry* find(const std::string& id) REQUIRES(updating_);
  void stop(const std::string& id) REQUIRES(updating_);
  RunningDataset* open(const std::string& id) REQUIRES(updating_);
  void drop(const std::string& id) REQUIRES(updating_);
  std::string id_of(std::string_view project, std::string_view name) const REQUIRES(mutex_);

  engine::DataFolder& folder_;
  const engine::TopologySource& topologies_;
  engine::PlanControl& plans_;
  const engine::Streams& streams_;
  events::Topics& topics_;
  Mutex updating_;  // Held, before `mutex_`, to change an entry other than by borrowing it.
  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  // The one that `entries_` was made from.
  std::shared_ptr<const engine::Topology> topology_ GUARDED_BY(mutex_) = std::make_shared<const engine::Topology>();
  std::map<std::string, Entry> entries_ GUARDED_BY(mutex_);
  std::set<std::string> held_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::dataset
