#include "base/retry.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <random>

#include "base/mutex.h"

namespace tablecast {

using std::chrono::milliseconds;

bool sleep_unless_stopped(std::chrono::nanoseconds duration, const std::stop_token& stop) {
  Mutex unshared;
  Lock lock(unshared);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

std::optional<milliseconds> Retry::next_pause() {
  const auto time = std::chrono::steady_clock::now();
  if (faults_ == 0) first_fault_ = time;
  if (faults_ + 1 >= policy_.tries || (policy_.patience && time - first_fault_ >= *policy_.patience)) return {};
  const double pause = static_cast<double>(policy_.first.count()) * std::pow(policy_.growth, faults_++);
  return milliseconds(std::llround(std::min(pause, static_cast<double>(policy_.longest.count()))));
}

bool Retry::wait(milliseconds at_least) {
  const auto pause = next_pause();
  if (!pause) return false;
  // Clients that were turned away together should not come back together.
  const milliseconds jitter(std::random_device()() % (pause->count() / 4 + 1));
  if (!sleep_unless_stopped(std::max(*pause, at_least) + jitter, stop_))
    fail(Code::canceled, "The request was canceled");
  return true;
}

}  // namespace tablecast
