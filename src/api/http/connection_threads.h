// A thread for each open connection. The HTTP library's own pool can leave a new connection queued behind kept-alive
// ones, though it has room for another thread.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "base/mutex.h"

namespace tablecast::api {

// Thread-safe. Threads start when they are first needed, and are then kept.
class ConnectionThreads {
 public:
  explicit ConnectionThreads(std::size_t most) : most_(most) {}
  ~ConnectionThreads() { finish(); }

  // Runs `connection` at once, or in its turn if `most` are open. False after finish().
  bool serve(std::function<void()> connection);
  // Whether a connection is waiting for its turn.
  bool is_crowded() const;
  // Waits for every connection, open or waiting.
  void finish();

 private:
  void work();

  const std::size_t most_;
  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> waiting_;
  std::size_t unfinished_ GUARDED_BY(mutex_) = 0;  // Connections that are open or waiting.
  bool is_finishing_ GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::api
