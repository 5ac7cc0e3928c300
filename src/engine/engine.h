// The running system: the scheduler under a lock, and the threads that carry out its jobs. Nothing polls. The thread
// that commits a run takes the next one itself, and one more sleeps until the next retry or cron tick.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "engine/scheduling/scheduler.h"
#include "engine/streams.h"
#include "run/attempt/runner.h"

namespace tablecast::engine {

// A plan and its runs at one moment.
struct PlanReport {
  catalog::PlanRecord plan;
  std::vector<catalog::RunRecord> runs;
  std::uint64_t revision = 0;
};

// Thread-safe.
class Engine {
 public:
  // The caller holds the data folder's lock, and has emptied its scratch folder. Unfinished plans resume at once.
  // `bucket` is null for the embedded store.
  Engine(const Home& home, const store::BucketSettings* bucket, const run::WorkerSettings& workers,
         const query::SqlSettings& sql);
  ~Engine();

  // The steps of a drain: no attempt starts from now on; whether any is left; a wait for a plan no longer waits.
  void stop_starting();
  bool is_idle() const;
  void end_waits();
  // Stops every attempt, for the next start to resume, and ends all waits.
  void shut_down();
  std::stop_token shutdown_token() const { return shutdown_.get_token(); }

  // See server_pause.h.
  bool is_paused() const { return is_paused_; }
  // Whether the function's runs wait for that to end.
  bool awaits_resume(FunctionKey function) const;
  // Durably ends the pause, and then calls the observers of edits.
  void resume();

  std::shared_ptr<const Topology> topology() const;
  std::optional<std::string> why_paused(FunctionKey function) const;
  const Home& home() const { return home_; }
  catalog::Catalog& catalog() { return catalog_; }
  const store::Store& store() const { return store_; }
  run::Runner& runner() { return runner_; }
  Streams& streams() { return streams_; }
  // `observer` is called after each edit, before any other can start. It may use all but edit() and cancel().
  // It replaces the last one of its owner.
  void on_edit(const void* owner, std::function<void()> observer);
  // Waits until Scheduler::failures() is no longer `known`, and returns it.
  std::uint64_t await_failure(std::uint64_t known, const std::stop_token& stop);

  // With `full`, the plan's subscribers that sync load in full, and a stream takes a new snapshot.
  PlanKey trigger(FunctionKey function, bool full);
  std::vector<PlanKey> recover(PlanKey plan);
  // Returns once its attempts have stopped. A delivery that turns out to have landed commits instead.
  void cancel(PlanKey plan);

  // Waits until no run of the plan can move, or `patience` ends, or the revision is no longer `known`.
  PlanReport watch(PlanKey plan, std::chrono::milliseconds patience = {}, std::optional<std::uint64_t> known = {});
  // Waits until the revision is no longer `known`, or `patience` ends. Any change to a plan or a definition makes one.
  std::uint64_t await_revision(std::optional<std::uint64_t> known, std::chrono::milliseconds patience);
  // Each attempt's log, including one that is still running.
  std::vector<catalog::LogRecord> logs(RunKey run);

  // Nothing commits or starts meanwhile.
  void with_scheduler_still(const std::function<void(const Scheduler&)>& work);

  // Throws what edit() would, and changes nothing.
  void check(const Edit& edit);
  // All or nothing. First stops and settles the functions that it rewires or deletes, and those in `also_stop`.
  // Returns the plans that it resumed or opened.
  std::vector<PlanKey> edit(const Edit& edit, std::set<FunctionKey> also_stop = {});
  // Takes a person's word for the outcome of a delivery whose destination cannot be asked.
  void settle_by_hand(FunctionKey function, bool delivered);

 private:
  struct Attempt {
    run::Job job;
    run::RunLog log;
    std::stop_source stop;
  };
  using Lock = std::unique_lock<std::mutex>;
  using RunFilter = std::function<bool(FunctionKey, RunKey)>;

  void dispatch(std::size_t taken_by_caller = 0);
  void request_plan(FunctionKey stream);
  void carry_out_jobs();
  void keep_time();
  void while_stopped(Lock& lock, const std::set<FunctionKey>& functions, const RunFilter& affects,
                     const std::function<void()>& work);
  void settle(Lock& lock, const std::set<FunctionKey>& functions, const RunFilter& affects);

  const Home home_;
  std::stop_source shutdown_;
  catalog::Catalog catalog_;
  const store::Store store_;
  std::atomic<bool> is_paused_;

  std::mutex administration_;  // Held through an edit or cancel, which release mutex_ while they wait.
  std::map<const void*, std::function<void()>> observers_;
  mutable std::mutex mutex_;
  Scheduler scheduler_;
  std::map<RunKey, Attempt> attempts_;
  std::deque<Attempt*> queue_;
  std::uint64_t revision_ = 0;
  std::optional<Timestamp> alarm_;
  bool are_waits_over_ = false;
  std::uint64_t failures_ = 0;
  std::condition_variable_any failed_;
  std::condition_variable job_queued_;
  std::condition_variable attempt_ended_;
  std::condition_variable plan_stopped_;
  std::condition_variable revised_;
  std::condition_variable alarm_moved_;
  std::multiset<PlanKey> awaited_;
  run::Runner runner_;  // After the scheduler, or its workers would take the cores while definitions load.
  Streams streams_;
  std::vector<std::jthread> threads_;
};

}  // namespace tablecast::engine
