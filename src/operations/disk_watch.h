// Follows how the data folder grows, says what takes its space, and warns on each project's `_failures` well before the
// disk is full.
#pragma once

#include <deque>
#include <thread>

#include "engine/data_folder.h"
#include "engine/topology_source.h"
#include "events/topics.h"

namespace tablecast::operations {

struct DiskOutlook {
  enum class State { ok, filling, full };
  static constexpr EnumNames<State, 3> states{"state", {"ok", "filling", "full"}};

  State state = State::ok;
  engine::DiskSpace space;
  std::optional<double> bytes_per_second;  // By which the folder grows, once that has been watched for a while.
  std::optional<Timestamp> full_at;        // When that would use up all but the reserve.
};

// Thread-safe.
class DiskWatch {
 public:
  DiskWatch(engine::DataFolder& folder, const engine::TopologySource& topologies, events::Topics& topics);

  DiskOutlook outlook();
  // With the parts of the folder and the largest tables. It reads all versions, on a connection of its own.
  Json report();

 private:
  struct Sample {
    std::chrono::steady_clock::time_point time;
    std::int64_t bytes = 0;
  };

  Json largest_tables();
  void take_sample(std::chrono::seconds unless_within);
  void announce(const DiskOutlook& outlook);
  void keep_watching(const std::stop_token& stop);

  engine::DataFolder& folder_;
  const engine::TopologySource& topologies_;
  events::Topics& topics_;
  Mutex mutex_;
  std::deque<Sample> samples_ GUARDED_BY(mutex_);
  DiskOutlook::State state_ GUARDED_BY(mutex_) = DiskOutlook::State::ok;
  Mutex listing_;
  std::string tables_ GUARDED_BY(listing_);
  std::chrono::steady_clock::time_point tables_expiry_ GUARDED_BY(listing_);
  std::jthread thread_;
};

// Of the SQLite files, with their logs: "catalog", "events" and "datasets".
std::map<std::string, std::int64_t> database_sizes(const Home& home);

}  // namespace tablecast::operations
