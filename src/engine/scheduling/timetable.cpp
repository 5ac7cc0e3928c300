#include "engine/scheduling/timetable.h"

#include "base/limits.h"
#include "engine/scheduling/server_pause.h"

namespace tablecast::engine {
namespace {

// Two keep the slowest function busy. Each one more would only add its time to the delay of every change.
constexpr int moving_plans_per_stream = 2;  // LIMIT

std::optional<CronSchedule> schedule_of(const Function& function) {
  return function.enabled ? function.definition->cron : std::nullopt;
}

std::optional<std::string> back_pressure(const plan::Planner& planner, FunctionKey function, int most_moving) {
  int moving = 0;
  int unfinished = 0;
  for (const OpenPlan* plan : planner.plans()) {
    if (plan->runs.front().function != function) continue;
    ++unfinished;
    if (plan->progress.status == PlanStatus::running) ++moving;
  }
  if (unfinished >= limits::unfinished_plans_per_source) {
    return formatted("{} of its plans are held, which is the limit. Recover or cancel the oldest", unfinished);
  }
  if (moving >= most_moving) return formatted("{} of its plans are still moving", moving);
  return std::nullopt;
}

const PlannedRun* unfinished_run(const plan::Planner& planner, FunctionKey stream) {
  for (const OpenPlan* plan : planner.plans()) {
    const PlannedRun& root = plan->runs.front();
    const bool is_over = root.progress.closed || (root.progress.status == RunStatus::failed && !root.progress.holds);
    if (root.function == stream && !is_over) return &root;
  }
  return nullptr;
}

}  // namespace

void Timetable::update(const Topology& topology, const Topology& previous, Timestamp now) {
  entries_.clear();
  std::erase_if(requests_, [&](const auto& request) {
    const auto found = topology.functions().find(request.first);
    return found == topology.functions().end() || !found->second.definition->is_stream();
  });
  for (const auto& [key, function] : topology.functions()) {
    const auto schedule = schedule_of(function);
    const auto before = previous.functions().find(key);
    if (before != previous.functions().end() && schedule_of(before->second) != schedule) {
      states_.set_next_tick(key, std::nullopt);
    }
    if (!schedule) continue;
    if (!states_.next_tick(key)) states_.set_next_tick(key, schedule->next_after(now));
    entries_.emplace(key, Entry{*schedule, *states_.next_tick(key)});
  }
}

std::vector<FunctionKey> Timetable::take_due(const plan::Planner& planner, Timestamp now, bool is_server_paused) {
  std::vector<FunctionKey> due;
  for (auto& [function, entry] : entries_) {
    entry.paused = is_server_paused ? std::optional<std::string>(paused_reason) : std::nullopt;
    if (entry.paused || entry.tick > now) continue;
    entry.paused = back_pressure(planner, function, limits::moving_plans_per_source);
    if (entry.paused) continue;
    // From the tick itself where possible, so that an interval does not drift.
    entry.tick = entry.schedule.next_after(entry.tick);
    if (entry.tick <= now) entry.tick = entry.schedule.next_after(now);
    states_.set_next_tick(function, entry.tick);
    due.push_back(function);
  }
  for (auto& [stream, paused] : requests_) {
    const PlannedRun* run = unfinished_run(planner, stream);
    paused = back_pressure(planner, stream, moving_plans_per_stream);
    if (run == nullptr && !paused) due.push_back(stream);
    if (run != nullptr && run->progress.status == RunStatus::failed) {
      paused = "its last run failed. Update the function, or recover that plan";
    }
  }
  return due;
}

std::optional<Timestamp> Timetable::next_wake() const {
  std::optional<Timestamp> first;
  for (const auto& [function, entry] : entries_) {
    if (!entry.paused) first = earlier(first, entry.tick);
  }
  return first;
}

std::optional<std::string> Timetable::why_paused(FunctionKey function) const {
  if (const auto request = requests_.find(function); request != requests_.end()) return request->second;
  const auto found = entries_.find(function);
  return found == entries_.end() ? std::nullopt : found->second.paused;
}

}  // namespace tablecast::engine
