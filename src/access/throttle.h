// Limits how often something may be tried, such as a wrong password. Attempts are counted by key, each key in a window
// of time that opens with its first attempt.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"

namespace tablecast::access {

// Thread-safe.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  struct Quota {
    std::string key;
    int most = 0;
  };

  explicit Throttle(std::chrono::seconds window) : window_(window) {}

  // Counts an attempt against each quota. If one is used up, counts nothing and says how long to wait.
  std::optional<std::chrono::seconds> take(const std::vector<Quota>& quotas, Clock::time_point time = Clock::now());
  void give_back(const std::vector<Quota>& quotas);

 private:
  struct Count {
    Clock::time_point ends;
    int attempts = 0;
  };

  const std::chrono::seconds window_;
  Mutex mutex_;
  std::map<std::string, Count> counts_ GUARDED_BY(mutex_);
  Clock::time_point next_sweep_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::access
