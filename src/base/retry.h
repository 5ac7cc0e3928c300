// Trying again: how long to pause between tries, when to give up, and how a pause is cut short.
#pragma once

#include <chrono>
#include <limits>
#include <optional>
#include <stop_token>

#include "base/error.h"

namespace tablecast {

// Sleeps, and returns false as soon as `stop` is set.
bool sleep_unless_stopped(std::chrono::nanoseconds duration, const std::stop_token& stop);

struct RetryPolicy {
  std::chrono::milliseconds first;    // The pause after the first try.
  std::chrono::milliseconds longest;  // Each pause is `growth` times the last, up to this.
  double growth = 2;
  int tries = std::numeric_limits<int>::max();        // The first among them.
  std::optional<std::chrono::milliseconds> patience;  // For how long after the first fault to go on.
};

// One series of tries, or of polls. Not thread-safe.
class Retry {
 public:
  explicit Retry(const RetryPolicy& policy, std::stop_token stop = {}) : policy_(policy), stop_(std::move(stop)) {}

  // Counts a failed try, and gives the pause before the next, or nothing if that was the last. For callers that keep
  // their own time.
  std::optional<std::chrono::milliseconds> next_pause();
  // Counts a failed try and pauses, or returns false at once if that was the last. Throws `canceled` on a stop request.
  bool wait(std::chrono::milliseconds at_least = {});
  // After a success: the next fault starts a new series.
  void reset() { faults_ = 0; }

  // Calls `work` until it returns. Throws any error but a passing one at once, and that too after the last try.
  template <typename Work>
  decltype(auto) run(const Work& work) {
    for (;;) {
      try {
        return work();
      } catch (const Error& error) {
        if (!error.is_passing() || !wait()) throw;
      }
    }
  }

 private:
  RetryPolicy policy_;
  std::stop_token stop_;
  int faults_ = 0;
  std::chrono::steady_clock::time_point first_fault_;
};

}  // namespace tablecast
