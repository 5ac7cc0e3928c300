// A thread for upkeep, which sleeps until something is due or may have become so.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.h"

namespace tablecast::events {

class Sweeper {
 public:
  // Does a little work, and returns when there will be more.
  using Step = std::function<std::optional<Timestamp>()>;

  explicit Sweeper(Step step);

  // Has the step run within about a second. Cheap, and safe from any thread.
  void wake();

 private:
  void run(const std::stop_token& stop);

  Step step_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;
  std::jthread thread_;
};

}  // namespace tablecast::events
