// What a change of definitions does to unfinished plans.
#include <algorithm>
#include <ranges>

#include "engine/scheduling/scheduler.h"

namespace tablecast::engine {

std::set<FunctionKey> Scheduler::rehearse(const Edit& edit) {
  const catalog::Transaction never_committed(catalog_.database, Durability::deferred);
  edit(*topology_);
  const Topology next(catalog_, *topology_);
  std::set<FunctionKey> rewired;
  for (const auto& [key, unused] : topology_->functions()) {
    if (!next.is_wired_like(key, *topology_)) rewired.insert(key);
  }
  return rewired;
}

std::vector<PlanKey> Scheduler::apply(const Edit& edit) {
  catalog::Transaction transaction(catalog_.database);
  edit(*topology_);
  auto next = std::make_shared<const Topology>(catalog_, *topology_);
  std::vector<PlanKey> plans;
  conclude(transaction, [&] { plans = adopt(std::move(next)); });
  return plans;
}

std::vector<PlanKey> Scheduler::adopt(std::shared_ptr<const Topology> next) {
  const auto previous = std::exchange(topology_, std::move(next));
  for (const auto& [key, unused] : topology_->functions()) {
    if (topology_->is_wired_like(key, *previous)) continue;
    catalog::Cursors heads;
    for (const auto table : topology_->graph().node(key).triggers) heads[table] = catalog_.versions.head(table);
    catalog_.states.watch(key, heads);
  }
  timetable_.update(*topology_, *previous, clock_());
  // A running attempt may yet record an intent on the connection that it started with.
  if (running_.empty()) catalog_.connections.erase_unused();

  std::vector<PlanKey> moved;
  std::vector<FunctionKey> to_restart;
  for (const OpenPlan* plan : planner_.plans()) {
    bool is_outdated = false;
    for (const auto& run : plan->runs) {
      if (run.progress.closed) continue;
      const auto name = previous->functions().at(run.function).name.text();
      const bool is_deleted = !topology_->functions().contains(run.function);
      if (is_deleted && plan->progress.placed) {
        cancel_run(run.key, name + " was deleted");
      } else if (is_deleted && &run == plan->runs.data()) {
        for (const auto key : planner_.with_dependents(run.key)) cancel_run(key, name + " was deleted");
      } else if (topology_->is_wired_like(run.function, *previous)) {
        if (run.progress.status != RunStatus::failed ||
            function(run.function).updated == previous->functions().at(run.function).updated) {
          continue;
        }
        resume(run.key);
        if (!std::ranges::contains(moved, plan->key)) moved.push_back(plan->key);
      } else if (plan->progress.placed || &run == plan->runs.data()) {
        const auto reason = formatted("the tables or triggers of {} changed", name);
        for (const auto key : planner_.with_dependents(run.key)) cancel_run(key, reason);
        if (!std::ranges::contains(to_restart, run.function)) to_restart.push_back(run.function);
      } else {
        is_outdated = true;
      }
    }
    if (is_outdated) replan(plan->key);
  }
  for (const auto key : to_restart) {
    if (function(key).enabled) moved.push_back(open_plan(key, Cause::update));
  }
  for (const auto& [key, before] : previous->functions()) {
    if (before.enabled || !topology_->functions().contains(key) || !function(key).enabled) continue;
    if (const auto plan = catch_up(key)) moved.push_back(*plan);
  }
  return moved;
}

// The plans that were opened while it was disabled lack it, and some of them may have yet to commit.
std::optional<PlanKey> Scheduler::catch_up(FunctionKey enabled) {
  const plan::Graph& graph = topology_->graph();
  const auto& triggers = graph.node(enabled).triggers;
  const auto may_yet_trigger = [&](const PlannedRun& run) {
    if (run.progress.closed || !topology_->functions().contains(run.function)) return false;
    return std::ranges::find_first_of(triggers, graph.node(run.function).outputs) != triggers.end();
  };
  bool has_missed = !news_for(enabled, catalog::Versions::latest).empty();
  for (const OpenPlan* plan : planner_.plans()) {
    if (std::ranges::none_of(plan->runs, may_yet_trigger)) continue;
    if (plan->progress.placed) {
      has_missed = true;
    } else {
      replan(plan->key);
    }
  }
  return has_missed ? std::optional(open_plan(enabled, Cause::enable)) : std::nullopt;
}

// Its publisher has not committed, so nothing after it has run. Canceling those runs would have them miss that commit.
void Scheduler::replan(PlanKey key) {
  const OpenPlan& plan = *planner_.find(key);
  for (const auto& run : plan.runs | std::views::drop(1)) {
    catalog_.runs.remove(run.key);
    activity_.forget(run.key);
  }
  planner_.replace_runs({.key = key, .runs = write_runs(key, plan.runs.front().function, 1)});
}

}  // namespace tablecast::engine
