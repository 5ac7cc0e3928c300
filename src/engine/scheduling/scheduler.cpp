#include "engine/scheduling/scheduler.h"

#include <algorithm>
#include <ranges>

#include "base/enum_names.h"
#include "base/limits.h"
#include "base/log.h"
#include "catalog/failures.h"

namespace tablecast::engine {

Scheduler::Scheduler(catalog::Catalog& catalog, std::size_t capacity, std::function<Timestamp()> clock,
                     bool is_server_paused)
    : catalog_(catalog),
      capacity_(capacity),
      clock_(std::move(clock)),
      is_server_paused_(is_server_paused),
      topology_(std::make_shared<const Topology>(catalog)),
      planner_(hooks(), catalog.runs.last_position()),
      timetable_(catalog.states) {
  transition(Durability::deferred, [this] {
    catalog_.connections.erase_unused();
    timetable_.update(*topology_, *topology_, clock_());
    for (const auto& plan : catalog_.runs.open_plans()) restore(plan);
  });
}

plan::Planner::Hooks Scheduler::hooks() {
  return {.node = [this](FunctionKey key) -> const plan::Node& { return topology_->graph().node(key); },
          .is_triggered = [this](const OpenPlan& plan, const PlannedRun& run) { return is_triggered(plan, run); },
          .run_changed =
              [this](const PlannedRun& run) {
                catalog_.runs.save(run);
                if (run.progress.closed) retries_.forget(run.key);
                activity_.changed(run);
                if (run.progress.status != RunStatus::failed) return;
                if (catalog::Failures(catalog_.database).note(run.key, clock_())) ++failures_;
              },
          .plan_changed =
              [this](const OpenPlan& plan) {
                catalog_.runs.save(plan);
                activity_.changed(plan);
                if (plan.progress.status != PlanStatus::failed) return;
                if (catalog::Failures(catalog_.database).note(plan.key, clock_())) ++failures_;
              }};
}

void Scheduler::restore(const OpenPlan& plan) {
  const auto open = std::ranges::find_if(
      plan.runs, [this](const PlannedRun& run) { return topology_->functions().contains(run.function); });
  if (open != plan.runs.end()) activity_.track(plan, function(open->function).project, false);
  planner_.add(plan);
  for (const auto& run : plan.runs) {
    const auto& progress = run.progress;
    if (progress.status == RunStatus::failed && !progress.closed && progress.holds &&
        catalog_.runs.error_code(run.key) == Code::unavailable) {
      retries_.set_timer(run.key, clock_());
    }
    if (progress.status != RunStatus::running) continue;
    // A run that takes the server down with it must not keep people from ever reaching the server to cancel it.
    if (catalog_.runs.count_interruption(run.key) % limits::interruptions != 0) {
      planner_.resume(run.key);
      continue;
    }
    catalog_.runs.record_failure(
        run.key, {Code::internal, formatted("The server died {} times during this run", limits::interruptions)});
    planner_.fail(run.key, true);
  }
}

void Scheduler::transition(Durability durability, const std::function<void()>& event) {
  catalog::Transaction transaction(catalog_.database, durability);
  conclude(transaction, event);
}

void Scheduler::conclude(catalog::Transaction& transaction, const std::function<void()>& event) {
  try {
    save_last_profile();
    event();
    const Timestamp time = clock_();
    auto ready = planner_.advance();
    if (const auto due = timetable_.take_due(planner_, time, is_server_paused_); !due.empty()) {
      for (const auto key : due) open_plan(key, function(key).definition->is_stream() ? Cause::stream : Cause::cron);
      ready = planner_.advance();
    }
    for (const auto run : ready) {
      activity_.became_ready(run);
      if (running_.size() >= capacity_) continue;
      const FunctionKey key = planner_.run(run).function;
      if (!paused_.contains(key) && !awaits_resume(key) && retries_.may_start(run, time)) start(run);
    }
  } catch (const std::exception& error) {
    halt(formatted("Stopping, as the catalog could not follow a change. {}", error.what()));
  }
  transaction.commit();
}

std::vector<PlannedRun> Scheduler::write_runs(PlanKey plan, FunctionKey root, std::size_t first_step) {
  std::vector<PlannedRun> runs;
  for (auto& step : topology_->graph().steps_from(root)) {
    PlannedRun& run = runs.emplace_back(RunKey{}, step.function, std::move(step.after), std::move(step.stale));
    if (runs.size() > first_step) run.key = catalog_.runs.add_run(plan, run);
  }
  return runs;
}

PlanKey Scheduler::open_plan(FunctionKey root, Cause cause, bool full) {
  constexpr EnumNames<Cause, 6> reasons{"cause",
                                        {"triggered by hand", "its schedule ticked", "recovering its failure",
                                         "its tables or triggers changed", "its source changed", "it was enabled"}};
  const Function& starter = function(root);
  const PlanKey key = catalog_.runs.add_plan(starter.project, causes.name(cause), clock_(), full);
  OpenPlan plan{key, {.placed = !starter.definition->is_source() || cause == Cause::enable}, write_runs(key, root, 0)};
  catalog_.runs.set_reason(plan.runs.front().key, reasons.name(cause));
  activity_.track(plan, starter.project, true);
  planner_.add(std::move(plan));
  return key;
}

std::int64_t Scheduler::version_seen(FunctionKey key, TableKey table, std::int64_t position) const {
  return std::max(catalog_.versions.head(table, catalog_.runs.last_position_seen(key, position)),
                  catalog_.states.watched_since(key, table));
}

std::vector<run::TriggerVersions> Scheduler::unseen_triggers(FunctionKey key, std::int64_t position) const {
  std::vector<run::TriggerVersions> unseen;
  for (const auto table : topology_->graph().node(key).triggers) {
    const auto head = catalog_.versions.head(table, position);
    const auto seen = version_seen(key, table, position);
    if (head <= seen) continue;
    unseen.push_back({topology_->tables().at(table).name.text(), catalog_.versions.find(table, head).value(),
                      catalog_.versions.find(table, seen)});
  }
  return unseen;
}

// A plan's first run has a reason of its own, unless it is there only to catch up.
bool Scheduler::needs_trigger(const OpenPlan& plan, const PlannedRun& run) {
  if (run.key != plan.runs.front().key) return true;
  return !function(run.function).definition->triggers.empty() &&
         catalog_.runs.cause(plan.key) == causes.name(Cause::enable);
}

bool Scheduler::is_triggered(const OpenPlan& plan, const PlannedRun& run) {
  if (!needs_trigger(plan, run)) return true;
  const auto unseen = unseen_triggers(run.function, plan.progress.position);
  catalog_.runs.set_reason(run.key, unseen.empty() ? "none of its trigger tables has a new version"
                                                   : formatted("{} committed version {}", unseen.front().table,
                                                               unseen.front().current.number));
  return !unseen.empty();
}

void Scheduler::start(RunKey run) {
  const PlannedRun& planned = planner_.run(run);
  const OpenPlan& plan = planner_.plan_of(run);
  const auto position = plan.progress.position;
  const Function& started = function(planned.function);
  run::Job job{.run = run,
               .attempt = catalog_.runs.start_attempt(run, started.code),
               .function = started.key,
               .facts = catalog_.runs.facts(run),
               .definition = started.definition,
               .placement = started.placement,
               .code = started.code,
               .connector = started.connector,
               .connection = started.connection,
               .full = catalog_.runs.is_full(plan.key)};
  for (const auto table : topology_->graph().node(started.key).inputs) {
    job.inputs.push_back({table, position - (std::ranges::contains(planned.stale, table) ? 1 : 0)});
  }
  for (const auto table : topology_->graph().node(started.key).outputs) {
    job.previous_outputs.push_back(
        catalog_.versions.find(table, catalog_.versions.head(table)).transform([](const auto& version) {
          return version.key;
        }));
  }
  if (started.definition->fires_only_on_change && !job.full && needs_trigger(plan, planned)) {
    job.must_differ = unseen_triggers(started.key, position);
  }
  timetable_.note_start(started.key);
  planner_.start(run);
  activity_.attempt_started(run);
  running_.insert(run);
  started_.push_back(std::move(job));
}

void Scheduler::finish(const run::Job& job, const run::Outcome& outcome, const RunLog& log) {
  if (!catalog_.runs.is_current(job.run, job.attempt)) return;
  const auto waited = activity_.attempt_ended(job.run, job.function, function(job.function).project);
  const auto profile = [&] {
    RunProfile measured = log.profile();
    measured.times.at(std::to_underlying(RunPhase::waiting)) += waited;
    return measured;
  };
  transition(Durability::synced, [&] {
    running_.erase(job.run);
    catalog_.runs.set_profile(job.run, profile());
    catalog_.runs.add_log(job.run, job.attempt, log.text());
    // A stream says each thing once, so its next attempt at the batch would not say it again.
    if (const auto warnings = log.warnings(); !warnings.empty() || (job.attempt > 1 && !job.definition->is_stream())) {
      catalog_.runs.set_warnings(job.run, warnings);
    }
    if (const auto* effects = std::get_if<run::Effects>(&outcome)) {
      commit(job.run, *effects);
    } else if (const auto* skip = std::get_if<run::Skip>(&outcome)) {
      catalog_.runs.record_skip(job.run, skip->reason);
      planner_.skip(job.run);
    } else {
      handle_failure(job, std::get<catalog::Failure>(outcome));
    }
  });
  // How long a commit took is known only after it. That goes with the next one, unless none is coming.
  last_profile_.emplace(job.run, profile());
  if (!running_.empty()) return;
  catalog::Transaction transaction(catalog_.database, Durability::deferred);
  save_last_profile();
  transaction.commit();
}

void Scheduler::save_last_profile() {
  if (const auto last = std::exchange(last_profile_, std::nullopt))
    catalog_.runs.set_profile(last->first, last->second);
}

void Scheduler::commit_delivered(const catalog::Intent& intent) {
  transition(Durability::synced, [&] { commit(intent.run, {.advance = intent.advance}); });
}

void Scheduler::commit(RunKey run, const run::Effects& effects) {
  const FunctionKey key = planner_.run(run).function;
  const auto position = planner_.place(planner_.plan_of(run).key);
  const auto& tables = topology_->graph().node(key).outputs;
  for (std::size_t slot = 0; slot < effects.outputs.size(); ++slot) {
    if (effects.outputs[slot]) catalog_.versions.add(tables.at(slot), *effects.outputs[slot], run, position);
  }
  catalog::Advance advance = effects.advance;
  for (const auto& [slot, snapshot] : effects.snapshots)
    advance.sync_bases.at(slot).snapshot = catalog_.versions.add_snapshot(snapshot, run);
  catalog_.states.advance(key, advance);
  catalog_.runs.record_success(run, effects.advance.rows, effects.advance.read);
  activity_.add_rows(key, effects.advance.rows);
  planner_.commit(run);
}

void Scheduler::handle_failure(const run::Job& job, const catalog::Failure& failure) {
  if (failure.code == Code::canceled) return planner_.resume(job.run);
  catalog_.runs.record_failure(job.run, failure);
  const Function& failed = function(job.function);
  if (failed.code != job.code) return resume(job.run);  // It was updated meanwhile.
  const bool is_passing = failure.code == Code::unavailable;
  if (is_passing && retries_.try_again(job.run, failed.definition->retries, clock_())) return planner_.resume(job.run);

  // Going on past an unsettled or diverged delivery could double a batch, whatever the function prefers.
  const bool must_hold = failure.code == Code::diverged || catalog_.states.intent(job.function).has_value();
  const bool would_hold = failed.on_failure == FailurePolicy::hold;
  // A stream keeps its batch and tries again by itself. Holding its feed's error would hold the snapshot that mends it.
  const bool holds =
      failed.definition->is_stream() ? would_hold && failure.code == Code::user_code : would_hold || must_hold;
  planner_.fail(job.run, holds);
  if (holds && is_passing) {
    retries_.set_timer(job.run, clock_());
  } else {
    retries_.forget(job.run);
  }
}

void Scheduler::resume(RunKey run) {
  retries_.forget(run);
  planner_.resume(run);
}

PlanKey Scheduler::trigger(FunctionKey key, bool full) {
  if (!topology_->functions().contains(key)) fail(Code::not_found, "The function was just deleted");
  if (const auto name = function(key).name.text(); !function(key).enabled) {
    fail(Code::conflict, "{} is disabled. Enable it with: tablecast fn enable {}", name, name);
  }
  PlanKey plan;
  transition(Durability::synced, [&] { plan = open_plan(key, Cause::manual, full); });
  return plan;
}

void Scheduler::request_plan(FunctionKey stream) {
  if (topology_->functions().contains(stream)) transition(Durability::deferred, [&] { timetable_.request(stream); });
}

std::vector<PlanKey> Scheduler::recover(PlanKey plan) {
  std::vector<FunctionKey> final_failures;
  for (const auto& run : catalog_.history.runs(plan)) {
    if (run.status != RunStatus::failed || !run.closed) continue;
    if (!topology_->functions().contains(run.function_key) || !function(run.function_key).enabled) {
      fail(Code::conflict, "{} failed in this plan, but is now deleted or disabled", run.function);
    }
    final_failures.push_back(run.function_key);
  }
  const OpenPlan* open = planner_.find(plan);
  std::vector<PlanKey> plans;
  if (open != nullptr || final_failures.empty()) plans.push_back(plan);
  transition(Durability::synced, [&] {
    for (std::size_t i = 0; open != nullptr && i < open->runs.size(); ++i) {
      for (const auto failure : planner_.failures_in_way(open->runs[i].key)) resume(failure);
    }
    for (const auto key : final_failures) plans.push_back(open_plan(key, Cause::recover, catalog_.runs.is_full(plan)));
  });
  return plans;
}

void Scheduler::cancel(PlanKey plan) {
  const OpenPlan* open = planner_.find(plan);
  if (open == nullptr) return;
  transition(Durability::synced, [&] {
    for (const auto& run : open->runs) {
      if (!run.progress.closed) cancel_run(run.key, "its plan was canceled");
    }
  });
}

void Scheduler::cancel_run(RunKey run, std::string_view reason) {
  planner_.cancel(run);
  catalog_.runs.set_reason(run, reason);
}

void Scheduler::pause(std::set<FunctionKey> functions) {
  transition(Durability::deferred, [&] { paused_ = std::move(functions); });
}

bool Scheduler::awaits_resume(FunctionKey key) const {
  if (!is_server_paused_ || !topology_->functions().contains(key)) return false;
  const FunctionKind kind = function(key).definition->kind;
  return kind == FunctionKind::subscriber || kind == FunctionKind::stream_publisher;
}

void Scheduler::resume_server() {
  transition(Durability::synced, [this] { is_server_paused_ = false; });
}

void Scheduler::tick() {
  transition(Durability::synced, [this] {
    for (const auto run : retries_.take_due_timers(clock_())) {
      if (planner_.run(run).progress.status == RunStatus::failed) planner_.resume(run);
    }
  });
}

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

// Puts new definitions into effect, and works out what that does to unfinished plans.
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
  bool has_missed = !unseen_triggers(enabled, catalog::Versions::latest).empty();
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
