#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <stop_token>
#include <thread>

namespace tablecast::sql {

// The reasons to end a query early.
struct SqlControl {
  std::stop_token stop;
  double seconds = 0;
  std::function<bool()> is_abandoned;  // If set, asked several times a second, from another thread.
};

// Interrupts a query, from a thread of its own, for as long as it lives.
class Watchdog {
 public:
  Watchdog(SqlControl control, std::function<void()> interrupt);

  // If the query is to end, throws `canceled`, or `user_code` when its time has run out.
  void check() const;

 private:
  enum class Verdict { none, stopped, timed_out };

  void watch(const std::stop_token& done);
  Verdict judge() const;

  const SqlControl control_;
  const std::function<void()> interrupt_;
  const std::chrono::steady_clock::time_point deadline_;
  std::atomic<Verdict> verdict_ = Verdict::none;
  std::jthread thread_;
};

}  // namespace tablecast::sql
