#include "events/sweeper.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace tablecast::events {

using namespace std::chrono_literals;

Sweeper::Sweeper(Step step) : step_(std::move(step)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Sweeper::wake() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_woken_, true)) woken_.notify_one();
}

void Sweeper::run(const std::stop_token& stop) {
  const auto is_woken = [&] { return is_woken_; };
  std::optional<Timestamp> due;
  while (true) {
    std::unique_lock lock(mutex_);
    const bool is_behind = due && *due <= now();
    due ? woken_.wait_until(lock, stop, *due, is_woken) : woken_.wait(lock, stop, is_woken);
    // The short pause lets appends in between steps. The long one gathers work.
    woken_.wait_for(lock, stop, is_behind ? 1ms : 1000ms, [] { return false; });
    if (stop.stop_requested()) return;
    is_woken_ = false;
    lock.unlock();
    try {
      due = step_();
    } catch (const std::exception& error) {
      log_error(formatted("Cannot drop old events: {}", error.what()));
      due = now() + 1min;
    }
  }
}

}  // namespace tablecast::events
