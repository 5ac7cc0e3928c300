// What the scheduler has done since the server started, for metrics. No I/O.
#pragma once

#include <map>

#include "engine/scheduling/durations.h"
#include "model/progress.h"

namespace tablecast::engine {

struct FunctionTally {
  std::map<RunStatus, std::int64_t> runs;  // How often one entered each status.
  std::int64_t attempts = 0;
  double seconds = 0;
  std::int64_t rows = 0;
};

struct ProjectTally {
  std::map<PlanStatus, std::int64_t> plans;
  Durations plan_times;
  Durations attempt_times;
};

class Activity {
 public:
  struct Tallies {
    std::map<FunctionKey, FunctionTally> functions;
    std::map<ProjectKey, ProjectTally> projects;
  };

  // For a plan that was just opened, or else one that an earlier server left.
  void track(const OpenPlan& plan, ProjectKey project, bool is_new);
  void changed(const OpenPlan& plan);
  void changed(const PlannedRun& run);
  void became_ready(RunKey run);
  void attempt_started(RunKey run);
  // Returns how long the run had been ready when the attempt started.
  std::chrono::microseconds attempt_ended(RunKey run, FunctionKey function, ProjectKey project);
  void add_rows(FunctionKey function, std::int64_t rows) { tallies_.functions[function].rows += rows; }
  void forget(RunKey run) { runs_.erase(run); }
  void forget(const OpenPlan& plan);

  const Tallies& tallies() const { return tallies_; }

 private:
  using Time = std::chrono::steady_clock::time_point;
  struct Plan {
    ProjectKey project;
    PlanStatus status;
    std::optional<Time> opened;  // Until its first stop.
  };
  struct Run {
    RunStatus status = RunStatus::waiting;
    std::optional<Time> ready;
    Time started;
  };

  Tallies tallies_;
  std::map<PlanKey, Plan> plans_;  // The unfinished ones.
  std::map<RunKey, Run> runs_;
};

}  // namespace tablecast::engine
