#include "workers/worker_pool.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace tablecast::workers {
namespace {

constexpr std::chrono::milliseconds patience(100);
constexpr std::chrono::minutes spare_lifetime(5);

}  // namespace

WorkerPool::WorkerPool(WorkerSettings settings, Path folder)
    : settings_(std::move(settings)),
      folder_(std::move(folder)),
      wanted_(settings_.warm),
      starter_([this](const std::stop_token& stop) { keep_stocked(stop); }) {}

std::string WorkerPool::exchange(std::string_view request, RunLog& log, TimeLimit& time, MemoryBudget::Turn& turn,
                                 std::optional<std::int64_t> memory_bytes) {
  log.enter(RunPhase::waiting);
  turn.wait(time.stop());
  auto worker = acquire(time.stop(), turn, memory_bytes);
  log.enter(RunPhase::computing);
  std::string reply;
  try {
    time.spend([&](const std::stop_token& stop) { reply = worker->exchange(request, log, stop, memory_bytes); });
  } catch (const std::exception&) {
    release(std::move(worker), turn);
    throw;
  }
  release(std::move(worker), turn);
  return reply;
}

int WorkerPool::size() const {
  const Lock lock(mutex_);
  return alive_;
}

std::unique_ptr<Worker> WorkerPool::acquire(const std::stop_token& stop, MemoryBudget::Turn& turn,
                                            std::optional<std::int64_t> memory_bytes) {
  Lock lock(mutex_);
  const auto failed_before = failed_starts_;
  while (true) {
    while (!idle_.empty()) {
      auto worker = std::move(idle_.back());
      idle_.pop_back();
      if (worker->is_reusable(memory_bytes) && turn.attach(worker->account())) {
        ++busy_;
        return worker;
      }
      forget_one();
    }
    if (stop.stop_requested()) fail(Code::canceled, "Stopped");
    if (alive_ == 0 && failed_starts_ != failed_before) throw Error(Code::unavailable, start_error_);

    const auto releases_before = releases_;
    ++waiting_;
    freed_.wait_for(lock, stop, patience, [this]() REQUIRES(mutex_) { return !idle_.empty(); });
    if (idle_.empty() && releases_ == releases_before && busy_ == alive_ && failed_starts_ == failed_before) {
      wanted_ = std::clamp(busy_ + waiting_, settings_.warm, settings_.most);
      wanted_more_.notify_one();
    }
    --waiting_;
  }
}

void WorkerPool::release(std::unique_ptr<Worker> worker, MemoryBudget::Turn& turn) {
  if (!worker->is_reusable()) worker.reset();
  turn.leave();
  const Lock lock(mutex_);
  --busy_;
  if (!worker) return forget_one();
  ++releases_;
  idle_.push_back(std::move(worker));
  freed_.notify_one();
}

void WorkerPool::forget_one() {
  --alive_;
  wanted_ = std::max(settings_.warm, wanted_ - 1);
  wanted_more_.notify_one();
}

void WorkerPool::keep_stocked(const std::stop_token& stop) {
  Lock lock(mutex_);
  const auto is_short = [this]() REQUIRES(mutex_) { return alive_ < wanted_; };
  while (!stop.stop_requested()) {
    if (is_short()) {
      const int count = wanted_ - std::exchange(alive_, wanted_);
      lock.unlock();
      start_workers(count, stop);
      lock.lock();
    } else if (alive_ <= settings_.warm) {
      wanted_more_.wait(lock, stop, is_short);
    } else if (!wanted_more_.wait_for(lock, stop, spare_lifetime, is_short) && idle_.size() > 1) {
      idle_.erase(idle_.begin());
      forget_one();
    }
  }
}

void WorkerPool::start_workers(int count, const std::stop_token& stop) {
  try {
    std::vector<std::unique_ptr<Worker>> starting(count);
    for (auto& worker : starting) worker = std::make_unique<Worker>(settings_, folder_);
    for (auto& worker : starting) {
      worker->wait_until_ready(stop);
      const Lock lock(mutex_);
      idle_.insert(idle_.begin(), std::move(worker));
      --count;
      freed_.notify_one();
    }
  } catch (const std::exception& error) {
    if (!stop.stop_requested()) log_error(error.what());
    const Lock lock(mutex_);
    // The next run that needs a worker tries again.
    wanted_ = alive_ -= count;
    ++failed_starts_;
    start_error_ = error.what();
  }
}

}  // namespace tablecast::workers
