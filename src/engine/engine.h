// Builds the parts of the running system in order, and stops them in order. Only the server's main() knows it, and
// hands each caller the parts that it uses.
#pragma once

#include "engine/editor.h"

namespace tablecast::engine {

class Engine {
 public:
  // The caller holds the data folder's lock, and has emptied its scratch folder. Unfinished plans resume at once.
  // `bucket` is null for the embedded store.
  Engine(const Home& home, const store::BucketSettings* bucket, const EngineSettings& settings,
         const workers::WorkerSettings& workers, const sql::SqlSettings& sql);
  ~Engine() { shut_down(); }

  DataFolder& folder() { return folder_; }
  const TopologySource& topologies() const { return topologies_; }
  run::Runner& runner() { return runner_; }
  Streams& streams() { return streams_; }
  PlanControl& plans() { return plans_; }
  Editor& editor() { return editor_; }

  // Stops every attempt, for the next start to resume, and ends all waits.
  void shut_down();

 private:
  std::stop_source shutdown_;
  DataFolder folder_;
  Scheduler scheduler_;
  TopologySource topologies_;
  run::Runner runner_;  // After the scheduler, or its workers would take the cores while definitions load.
  Streams streams_;
  PlanControl plans_;
  Editor editor_;
};

}  // namespace tablecast::engine
