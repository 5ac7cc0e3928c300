// Says which runs are ready, so that plans may overlap and still give the result of running one at a time.
//
// It launches nothing and does no I/O. After any event, advance() works out every waiting run's status afresh, in one
// sweep in plan order. Counting dependencies per run would be cheaper, but failures that become final, hold or are
// resumed reach across plans, and a sweep cannot get out of step. Its cost follows the unfinished runs, not history.
//
// A plan is all the runs that follow from one trigger. A waiting run first needs the runs before it in its own plan.
// Only then does it look at earlier plans. If a failed run there is in its way, that failure is either made final or
// tried again. A run that a failure blocks stays in the way until every failure above it is closed. Those two rules
// make the outcome independent of the order of completion.
//
// Only the first few unfinished runs of a function can matter to a sweep. A plan that has none of those is parked: the
// planner hands it over, and keeps only the position at which each function's backlog starts. So a backlog costs the
// same at any length.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "model/progress.h"
#include "plan/graph.h"

namespace tablecast::plan {

class Planner {
 public:
  // Called from within the planner's methods, and must not call them.
  struct Hooks {
    // The current tables of a function with an open run. Cancel its runs before they change.
    std::function<const Node&(FunctionKey)> node;
    // Whether a run that waits for nothing more has a reason to run. If not, it is skipped.
    std::function<bool(const OpenPlan&, const PlannedRun&)> is_triggered;
    // For a function that may merge: whether this run is to be skipped if a later one is sure to come.
    std::function<bool(const OpenPlan&, const PlannedRun&)> may_leave_to_next;
    // Whether a later plan may have a failure that holds tried again now.
    std::function<bool(const PlannedRun&)> may_retry;
    std::function<void(const PlannedRun&)> run_changed;
    std::function<void(const OpenPlan&)> plan_changed;
  };

  Planner(Hooks hooks, std::int64_t last_position);

  // A new plan, which gets its position here, or one restored with its position.
  void add(OpenPlan plan);
  // Swaps all but the first run of an unplaced plan.
  void replace_runs(const OpenPlan& plan);
  // Gives the plan its place in the order if it has none yet, and returns it.
  std::int64_t place(PlanKey plan);

  void start(RunKey run);
  void commit(RunKey run);
  void skip(RunKey run);
  void fail(RunKey run, bool holds);
  // Makes a running or failed run wait again.
  void resume(RunKey run);
  // What waits for it in its plan goes ahead without it. It must not be running.
  void cancel(RunKey run);
  // The run, and the open runs of its plan that wait for it.
  std::vector<RunKey> with_dependents(RunKey run) const;

  // Reports all changes, forgets closed plans, and returns the runs that may start, in plan order.
  std::vector<RunKey> advance();

  // After advance(): forgets and returns the plans in which each open run has `near` open runs of its function before
  // it, or is in that function's backlog already. `near` is at least 4. They come back through add().
  std::vector<OpenPlan> take_distant_plans(std::size_t near, const std::multiset<PlanKey>& spared);
  // The position of the function's first parked plan, if it has any.
  void set_backlog(FunctionKey function, std::optional<std::int64_t> position);

  struct Backlog {
    std::int64_t position = 0;
    // These two as of the last advance().
    std::size_t runs_before = 0;  // The function's open runs in earlier plans.
    std::optional<RunKey> obstacle;
  };
  const std::map<FunctionKey, Backlog>& backlogs() const { return backlogs_; }

  // Whether it has work under way that its source should wait for. Not a later subscriber's, nor any behind a backlog.
  bool is_busy(const OpenPlan& plan) const;

  // Null once the plan is closed, and while it is parked.
  const OpenPlan* find(PlanKey plan) const;
  const OpenPlan& plan_of(RunKey run) const;
  const PlannedRun& run(RunKey run) const;
  std::vector<const OpenPlan*> plans() const;
  // The open failures that a run is, or waits on, as of the last advance().
  const std::vector<RunKey>& failures_in_way(RunKey run) const;

 private:
  struct Notes {
    RunProgress reported;
    bool triggered = false;
    bool is_behind = false;  // It waits on a function that has a backlog, if only its own.
    std::vector<RunKey> failures;
  };
  struct Entry {
    OpenPlan plan;
    PlanProgress reported;
    std::vector<Notes> notes;  // One per run.
  };
  struct Sweep;

  PlannedRun& mutable_run(RunKey run);
  void index_runs(Entry& entry);
  void evaluate(Entry& entry, std::size_t index, Sweep& sweep);
  bool waits_for_earlier_plans(Entry& entry, std::size_t index, Sweep& sweep);
  bool leaves_to_next(Entry& entry, std::size_t index, const Sweep& sweep);
  void pass_backlogs(const Entry* next, Sweep& sweep);
  void forget(const OpenPlan& plan);
  bool press_on_failures(const Sweep& sweep);
  void report_runs(Entry& entry) const;
  std::vector<Entry*> in_order();

  Hooks hooks_;
  std::int64_t last_position_;
  std::map<PlanKey, Entry> entries_;
  std::map<FunctionKey, Backlog> backlogs_;
  std::map<RunKey, std::pair<Entry*, std::size_t>> runs_;
};

}  // namespace tablecast::plan
