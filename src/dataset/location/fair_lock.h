// A ticket lock: threads get it in the order in which they asked. With a plain mutex, a steady flow of small writes
// could keep a bulk transaction out for ever.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>

#include "base/mutex.h"
#include "connect/connector.h"

namespace tablecast::dataset {

// Thread-safe.
class FairLock {
  struct Release {
    void operator()(FairLock* held) const {
      const Lock lock(held->mutex_);
      held->queue_.pop_front();
      held->released_.notify_all();
    }
  };

 public:
  // Holds the lock until it is destroyed.
  using Guard = std::unique_ptr<FairLock, Release>;

  // Both throw `canceled` on a stop request. The second gives null once the deadline has passed.
  Guard acquire(const std::stop_token& stop) { return acquire_by(std::nullopt, stop); }
  Guard acquire_by(std::optional<std::chrono::steady_clock::time_point> deadline, const std::stop_token& stop) {
    Lock lock(mutex_);
    const auto ticket = ++last_ticket_;
    queue_.push_back(ticket);
    const auto is_first = [&]() REQUIRES(mutex_) { return queue_.front() == ticket; };
    if (deadline ? released_.wait_until(lock, stop, *deadline, is_first) : released_.wait(lock, stop, is_first)) {
      return Guard(this);
    }
    std::erase(queue_, ticket);
    connect::throw_if_stopped(stop);
    return nullptr;
  }

 private:
  Mutex mutex_;
  std::condition_variable_any released_;
  std::deque<std::uint64_t> queue_ GUARDED_BY(mutex_);  // The first ticket holds the lock.
  std::uint64_t last_ticket_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tablecast::dataset
