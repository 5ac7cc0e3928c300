// Keeps a RunningDataset for each dataset of a topology, and lends them out.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "dataset/service/running_dataset.h"

namespace tablecast::dataset {

// Thread-safe. Datasets are known by their ids.
class Roster {
 public:
  // Keeps datasets from being lent out, and update() from starting or stopping them.
  class Hold {
   public:
    // Waits for an earlier hold on them, and then for their borrowers.
    Hold(Roster& roster, std::set<std::string> ids);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    // Null if it is stopped.
    RunningDataset* running(const std::string& id) const;
    void stop(const std::string& id) const;
    // Under the definition that the catalog has now. Its feed is left to the caller.
    RunningDataset& open(const std::string& id) const;

   private:
    Roster& roster_;
    std::set<std::string> ids_;
  };

  struct Loan {
    std::shared_ptr<const StoredDataset> stored;
    std::shared_ptr<RunningDataset> running;  // The loan ends with its last copy.
  };

  Roster(engine::Engine& engine, events::Topics& topics) : engine_(engine), topics_(topics) {}

  // Opens, reopens and drops datasets to match the catalog, and tells the topics. What fails is kept for borrow().
  void update();
  // Stops a dataset that the catalog has lost, ahead of the update() that will drop it.
  void close_deleted(const std::string& id);

  // Throws `not_found`, suggesting the nearest name. Waits while it is held, but not for the engine.
  Loan borrow(std::string_view project, std::string_view name);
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
  using Lock = std::unique_lock<std::mutex>;

  std::set<std::string> read_definitions(const engine::Topology& topology);
  void define_topics();
  void stop(const std::string& id);
  RunningDataset* open(const std::string& id);
  void drop(const std::string& id);
  std::string id_of(const Lock& lock, std::string_view project, std::string_view name) const;

  engine::Engine& engine_;
  events::Topics& topics_;
  std::mutex updating_;  // Held, besides `mutex_`, to change an entry other than by borrowing it.
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<const engine::Topology> topology_ = std::make_shared<const engine::Topology>();
  std::map<std::string, Entry> entries_;
  std::set<std::string> held_;
};

}  // namespace tablecast::dataset
