#include "engine/engine.h"

#include <algorithm>

#include "base/log.h"
#include "engine/scheduling/server_pause.h"
#include "engine/store_setup.h"

namespace tablecast::engine {
namespace {

bool can_move(const OpenPlan* plan) { return plan != nullptr && plan->progress.status == PlanStatus::running; }

}  // namespace

Engine::Engine(const Home& home, const store::BucketSettings* bucket, const run::WorkerSettings& workers,
               const query::SqlSettings& sql)
    : home_(home),
      catalog_(home_),
      store_(open_store(home_, catalog_, bucket, shutdown_.get_token())),
      is_paused_(starts_paused(home_)),
      scheduler_(catalog_, workers.most, now, is_paused_),
      runner_(catalog_, store_, home_, workers, sql),
      streams_(catalog_, home_, is_paused_, [this](FunctionKey stream) { request_plan(stream); }) {
  streams_.update(*topology());
  const Lock lock(mutex_);
  dispatch();
  for (int i = 0; i < workers.most; ++i) threads_.emplace_back([this] { carry_out_jobs(); });
  threads_.emplace_back([this] { keep_time(); });
}

Engine::~Engine() { shut_down(); }

void Engine::stop_starting() {
  const Lock lock(mutex_);
  scheduler_.stop_starting();
}

bool Engine::is_idle() const {
  const Lock lock(mutex_);
  return attempts_.empty();
}

void Engine::end_waits() {
  const Lock lock(mutex_);
  are_waits_over_ = true;
  for (auto* waiters : {&plan_stopped_, &revised_}) waiters->notify_all();
}

void Engine::shut_down() {
  end_waits();
  Lock lock(mutex_);
  if (!shutdown_.request_stop()) return;
  scheduler_.stop_starting();
  for (auto& [run, attempt] : attempts_) attempt.stop.request_stop();
  for (auto* waiters : {&job_queued_, &alarm_moved_}) waiters->notify_all();
  lock.unlock();
  streams_.shut_down();
}

bool Engine::awaits_resume(FunctionKey function) const {
  if (!is_paused_) return false;
  const Lock lock(mutex_);
  return scheduler_.awaits_resume(function);
}

void Engine::resume() {
  const std::lock_guard administration(administration_);
  if (!is_paused_) return;
  record_resume(home_);
  is_paused_ = false;
  // Before any run starts, as that of a stream with no feed would commit nothing.
  streams_.resume(*topology());
  for (const auto& [owner, observer] : observers_) observer();
  const Lock lock(mutex_);
  scheduler_.resume_server();
  dispatch();
}

void Engine::on_edit(const void* owner, std::function<void()> observer) {
  const std::lock_guard administration(administration_);
  observers_.erase(owner);
  if (observer) observers_[owner] = std::move(observer);
}

std::uint64_t Engine::await_failure(std::uint64_t known, const std::stop_token& stop) {
  Lock lock(mutex_);
  failed_.wait(lock, stop, [&] { return failures_ != known; });
  return failures_;
}

void Engine::request_plan(FunctionKey stream) {
  const Lock lock(mutex_);
  if (shutdown_.stop_requested()) return;
  scheduler_.request_plan(stream);
  dispatch();
}

// Follows each call that changes the scheduler.
void Engine::dispatch(std::size_t taken_by_caller) {
  for (auto& job : scheduler_.take_started()) {
    Attempt& attempt = attempts_[job.run];
    attempt.job = std::move(job);
    queue_.push_back(&attempt);
  }
  for (auto i = taken_by_caller; i < queue_.size(); ++i) job_queued_.notify_one();
  if (std::exchange(failures_, scheduler_.failures()) != scheduler_.failures()) failed_.notify_all();
  ++revision_;
  revised_.notify_all();
  if (!std::ranges::all_of(awaited_, [this](PlanKey plan) { return can_move(scheduler_.planner().find(plan)); })) {
    plan_stopped_.notify_all();
  }
  if (const auto wake = scheduler_.next_wake(); wake != std::exchange(alarm_, wake)) alarm_moved_.notify_one();
}

void Engine::carry_out_jobs() {
  Lock lock(mutex_);
  while (true) {
    job_queued_.wait(lock, [this] { return !queue_.empty() || shutdown_.stop_requested(); });
    if (queue_.empty()) return;
    Attempt& attempt = *queue_.front();
    queue_.pop_front();
    lock.unlock();
    auto stream = attempt.job.definition->is_stream() ? streams_.find(attempt.job.function) : nullptr;
    const auto outcome = runner_.run(attempt.job, attempt.log, attempt.stop.get_token(), stream.get());
    lock.lock();
    try {
      scheduler_.finish(attempt.job, outcome, attempt.log);
    } catch (const std::exception& error) {
      halt(formatted("Stopping, as the end of a run could not be recorded. {}", error.what()));
    }
    attempts_.erase(RunKey(attempt.job.run));
    dispatch(stream ? 0 : 1);
    attempt_ended_.notify_all();
    if (!stream) continue;
    lock.unlock();
    std::exchange(stream, nullptr)->attempt_ended();
    lock.lock();
  }
}

void Engine::keep_time() {
  Lock lock(mutex_);
  while (!shutdown_.stop_requested()) {
    if (!alarm_) {
      alarm_moved_.wait(lock);
    } else if (const Timestamp alarm = *alarm_; now() < alarm) {
      alarm_moved_.wait_until(lock, alarm);
    } else {
      scheduler_.tick();
      dispatch();
    }
  }
}

std::shared_ptr<const Topology> Engine::topology() const {
  const Lock lock(mutex_);
  return scheduler_.topology();
}

std::optional<std::string> Engine::why_paused(FunctionKey function) const {
  const Lock lock(mutex_);
  if (scheduler_.awaits_resume(function)) return std::string(paused_reason);
  return scheduler_.timetable().why_paused(function);
}

PlanKey Engine::trigger(FunctionKey function, bool full) {
  const Lock lock(mutex_);
  const PlanKey plan = scheduler_.trigger(function, full);
  dispatch();
  return plan;
}

std::vector<PlanKey> Engine::recover(PlanKey plan) {
  const Lock lock(mutex_);
  auto plans = scheduler_.recover(plan);
  dispatch();
  return plans;
}

PlanReport Engine::watch(PlanKey plan, std::chrono::milliseconds patience, std::optional<std::uint64_t> known) {
  Lock lock(mutex_);
  const auto entry = awaited_.insert(plan);
  (known ? revised_ : plan_stopped_).wait_for(lock, patience, [&] {
    return are_waits_over_ || (known && known != revision_) || !can_move(scheduler_.planner().find(plan));
  });
  awaited_.erase(entry);
  if (are_waits_over_ && can_move(scheduler_.planner().find(plan)))
    fail(Code::unavailable, "The server is stopping. The plan resumes when it starts again");
  return {catalog_.history.plan(plan), catalog_.history.runs(plan), revision_};
}

std::uint64_t Engine::await_revision(std::optional<std::uint64_t> known, std::chrono::milliseconds patience) {
  Lock lock(mutex_);
  revised_.wait_for(lock, patience, [&] { return are_waits_over_ || known != revision_; });
  if (are_waits_over_) fail(Code::unavailable, "The server is stopping");
  return revision_;
}

std::vector<catalog::LogRecord> Engine::logs(RunKey run) {
  const Lock lock(mutex_);
  auto logs = catalog_.history.logs(run);
  if (const auto live = attempts_.find(run); live != attempts_.end()) {
    if (auto text = live->second.log.text(); !text.empty()) logs.push_back({live->second.job.attempt, std::move(text)});
  }
  return logs;
}

// Keeps `functions` from starting, stops those of their attempts that `affects` picks, and then does `work`.
void Engine::while_stopped(Lock& lock, const std::set<FunctionKey>& functions, const RunFilter& affects,
                           const std::function<void()>& work) {
  const auto is_in_the_way = [&](const auto& entry) { return affects(entry.second.job.function, entry.first); };
  const auto release = [this] {
    scheduler_.pause({});
    dispatch();
  };
  scheduler_.pause(functions);
  dispatch();
  for (auto& entry : attempts_) {
    if (is_in_the_way(entry)) entry.second.stop.request_stop();
  }
  attempt_ended_.wait(lock, [&] { return std::ranges::none_of(attempts_, is_in_the_way); });
  try {
    work();
  } catch (const std::exception&) {
    if (!lock.owns_lock()) lock.lock();
    release();
    throw;
  }
  release();
}

void Engine::settle(Lock& lock, const std::set<FunctionKey>& functions, const RunFilter& affects) {
  const auto topology = scheduler_.topology();
  for (const auto key : functions) {
    const auto intent = catalog_.states.intent(key);
    if (!intent || !affects(key, intent->run)) continue;
    const Function& function = topology->functions().at(key);
    if (is_paused_)
      fail_as_paused(formatted("it cannot ask whether the last delivery of {} landed", function.name.text()));
    lock.unlock();
    run::RunLog unread;
    bool landed = false;
    try {
      landed = runner_.courier().settle(*intent, function.connection, unread, shutdown_.get_token());
    } catch (const Error& error) {
      fail(Code::conflict,
           "{}: {}\nTry again when the destination is back, or look there yourself and run: "
           "tablecast fn state {} --settle delivered|lost",
           function.name.text(), error.what(), function.name.text());
    }
    lock.lock();
    if (!landed) continue;
    scheduler_.commit_delivered(*intent);
    dispatch();
  }
}

void Engine::cancel(PlanKey plan) {
  const std::lock_guard administration(administration_);
  Lock lock(mutex_);
  const OpenPlan* open = scheduler_.planner().find(plan);
  if (open == nullptr) return;
  std::set<FunctionKey> functions;
  std::set<RunKey> runs;
  for (const auto& run : open->runs) {
    if (run.progress.closed) continue;
    functions.insert(run.function);
    runs.insert(run.key);
  }
  const RunFilter in_plan = [&](FunctionKey /*function*/, RunKey run) { return runs.contains(run); };
  while_stopped(lock, functions, in_plan, [&] {
    settle(lock, functions, in_plan);
    scheduler_.cancel(plan);
  });
}

void Engine::with_scheduler_still(const std::function<void(const Scheduler&)>& work) {
  const Lock lock(mutex_);
  work(scheduler_);
}

void Engine::check(const Edit& edit) {
  const Lock lock(mutex_);
  scheduler_.rehearse(edit);
}

std::vector<PlanKey> Engine::edit(const Edit& edit, std::set<FunctionKey> also_stop) {
  const std::lock_guard administration(administration_);
  Lock lock(mutex_);
  auto functions = scheduler_.rehearse(edit);
  functions.merge(also_stop);
  const RunFilter is_edited = [&](FunctionKey function, RunKey /*run*/) { return functions.contains(function); };
  std::vector<PlanKey> plans;
  while_stopped(lock, functions, is_edited, [&] {
    settle(lock, functions, is_edited);
    plans = scheduler_.apply(edit);
  });
  lock.unlock();
  streams_.update(*topology());
  for (const auto& [owner, observer] : observers_) observer();
  return plans;
}

void Engine::settle_by_hand(FunctionKey function, bool delivered) {
  const std::lock_guard administration(administration_);
  Lock lock(mutex_);
  const RunFilter is_its_own = [&](FunctionKey other, RunKey /*run*/) { return other == function; };
  while_stopped(lock, {function}, is_its_own, [&] {
    const auto intent = catalog_.states.intent(function);
    if (!intent) fail(Code::conflict, "The function has no unsettled delivery");
    if (delivered) return scheduler_.commit_delivered(*intent);
    catalog::Transaction transaction(catalog_.database);
    catalog_.states.remove_intent(function);
    transaction.commit();
  });
}

}  // namespace tablecast::engine
