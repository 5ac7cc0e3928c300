#include "engine/scheduling/activity.h"

#include <utility>

namespace tablecast::engine {

void Activity::track(const OpenPlan& plan, ProjectKey project, bool is_new) {
  plans_[plan.key] = {project, plan.progress.status,
                      is_new ? std::optional(std::chrono::steady_clock::now()) : std::nullopt};
  for (const auto& run : plan.runs) {
    if (!is_new && !run.progress.closed) runs_[run.key].status = run.progress.status;
  }
}

void Activity::forget(const OpenPlan& plan) {
  plans_.erase(plan.key);
  for (const auto& run : plan.runs) forget(run.key);
}

void Activity::changed(const OpenPlan& plan) {
  const auto found = plans_.find(plan.key);
  if (found == plans_.end()) return;
  Plan& known = found->second;
  const PlanStatus status = plan.progress.status;
  if (std::exchange(known.status, status) != status && status != PlanStatus::running) {
    ProjectTally& tally = tallies_.projects[known.project];
    ++tally.plans[status];
    if (const auto opened = std::exchange(known.opened, std::nullopt)) tally.plan_times.add_since(*opened);
  }
  if (plan.progress.closed) plans_.erase(found);
}

void Activity::changed(const PlannedRun& run) {
  const RunStatus status = run.progress.status;
  if (std::exchange(runs_[run.key].status, status) != status) ++tallies_.functions[run.function].runs[status];
  if (run.progress.closed) forget(run.key);
}

void Activity::became_ready(RunKey run) {
  if (auto& ready = runs_[run].ready; !ready) ready = std::chrono::steady_clock::now();
}

void Activity::attempt_started(RunKey run) { runs_[run].started = std::chrono::steady_clock::now(); }

std::chrono::microseconds Activity::attempt_ended(RunKey run, FunctionKey function, ProjectKey project) {
  FunctionTally& tally = tallies_.functions[function];
  ++tally.attempts;
  tally.seconds += tallies_.projects[project].attempt_times.add_since(runs_[run].started);
  const Time started = runs_[run].started;
  return std::chrono::round<std::chrono::microseconds>(started -
                                                       std::exchange(runs_[run].ready, std::nullopt).value_or(started));
}

}  // namespace tablecast::engine
