// Writes the calls that arrive during one commit in the next, so that they share its sync. No call waits for company.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "dataset/location/link_pool.h"
#include "dataset/objects/call.h"

namespace tablecast::dataset {

// Thread-safe. No call may be in progress when it is destroyed.
class GroupCommit {
 public:
  explicit GroupCommit(LinkPool& pool);

  // Durable on return.
  std::vector<ObjectState> perform(const Call& call);

 private:
  using Clock = std::chrono::steady_clock;
  struct Waiter {
    const Call* call;
    Clock::time_point deadline;
    std::promise<std::vector<ObjectState>> outcome;
  };

  void run(const std::stop_token& stop);
  FairLock::Guard lock_by(Clock::time_point deadline);
  FairLock::Guard await_lock(Clock::time_point deadline);
  std::vector<Waiter> next_group();
  void complete(std::span<Waiter> group, FairLock::Guard guard);
  void commit(std::span<Waiter> group, FairLock::Guard guard);

  LinkPool& pool_;
  std::unique_ptr<Link> link_;
  Mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Waiter> waiting_ GUARDED_BY(mutex_);
  std::jthread writer_;  // Last, so that it ends before what it uses.
};

}  // namespace tablecast::dataset
