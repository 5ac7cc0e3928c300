#include "net/backoff.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>

#include "base/error.h"

namespace tablecast::net {

void Backoff::wait(const std::stop_token& stop, std::chrono::milliseconds at_least) {
  // Clients that were turned away together should not come back together.
  std::random_device random;
  const std::chrono::milliseconds jitter(random() % (next_.count() / 4 + 1));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::max(next_, at_least) + jitter, [] { return false; });
  if (stop.stop_requested()) fail(Code::canceled, "The request was canceled");
  next_ = std::min(next_ * 3 / 2, longest_);
}

}  // namespace tablecast::net
