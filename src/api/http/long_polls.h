// Long polling: requests that wait for a change before they are answered. Each holds one of the server's threads, so
// only so many may wait for long.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "api/http/router.h"

namespace tablecast::api {

// Thread-safe.
class LongPolls {
 public:
  // Calls `has_changed`, which waits as long as it is told, until it is true, the request's `wait` is over, or its
  // client has gone. At least once.
  void wait(const Request& request, const std::function<bool(std::chrono::milliseconds)>& has_changed);

 private:
  std::atomic<int> waiting_ = 0;
};

}  // namespace tablecast::api
