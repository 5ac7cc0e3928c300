#include "engine/scheduling/backlogs.h"

namespace tablecast::engine {

Backlogs::Backlogs(catalog::Runs& runs, plan::Planner& planner, Activity& activity, std::size_t near_plans,
                   std::function<void(const OpenPlan&)> restore)
    : runs_(runs),
      planner_(planner),
      activity_(activity),
      near_plans_(near_plans),
      restore_(std::move(restore)),
      lengths_(runs.count_parked_runs()) {
  for (const auto& [function, length] : lengths_) find_start(function);
}

void Backlogs::find_start(FunctionKey function) {
  const auto first = runs_.parked_plans(function, 1);
  planner_.set_backlog(function, first.empty() ? std::nullopt : std::optional(first.front().second));
}

bool Backlogs::needs_refill() const {
  return std::ranges::any_of(planner_.backlogs(), [this](const auto& entry) { return is_running_short(entry.second); });
}

bool Backlogs::refill() {
  std::vector<PlanKey> next;
  for (const auto& [function, backlog] : planner_.backlogs()) {
    if (!is_running_short(backlog)) continue;
    next.append_range(runs_.parked_plans(function, static_cast<std::int64_t>(near_plans_ - backlog.runs_before)) |
                      std::views::keys);
  }
  for (const auto plan : next) unpark(plan);
  return !next.empty();
}

void Backlogs::park_distant_plans() {
  for (const auto& plan : planner_.take_distant_plans(near_plans_, spared_)) {
    runs_.park(plan);
    activity_.forget(plan);
    for (const auto& run : plan.runs) {
      if (!run.progress.closed) ++lengths_[run.function];
    }
  }
  for (const auto& [function, backlog] : planner_.backlogs()) {
    const auto [saved, is_new] = saved_obstacles_.try_emplace(function);
    if (std::exchange(saved->second, backlog.obstacle) != backlog.obstacle || is_new) {
      runs_.set_backlog_obstacle(function, backlog.obstacle);
    }
  }
}

bool Backlogs::unpark(PlanKey key) {
  const auto plan = runs_.unpark(key);
  if (!plan) return false;
  for (const auto& run : plan->runs) {
    if (run.progress.closed) continue;
    if (--lengths_[run.function] == 0) lengths_.erase(run.function);
    find_start(run.function);
  }
  restore_(*plan);
  return true;
}

void Backlogs::unpark_all(FunctionKey function) {
  for (const auto& [plan, position] : runs_.parked_plans(function, lengths_.at(function))) unpark(plan);
}

void Backlogs::cancel_all(FunctionKey function, std::string_view reason) {
  runs_.cancel_parked(function, reason);
  lengths_.erase(function);
  find_start(function);
}

}  // namespace tablecast::engine
