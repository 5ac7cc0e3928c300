#include "sql/sql_watchdog.h"

#include <condition_variable>

#include "base/error.h"
#include "base/mutex.h"

namespace tablecast::sql {

using Clock = std::chrono::steady_clock;

Watchdog::Watchdog(SqlControl control, std::function<void()> interrupt)
    : control_(std::move(control)),
      interrupt_(std::move(interrupt)),
      deadline_(Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(control_.seconds))),
      thread_([this](const std::stop_token& done) { watch(done); }) {}

void Watchdog::check() const {
  if (verdict_ == Verdict::stopped) fail(Code::canceled, "The query was stopped");
  if (verdict_ == Verdict::timed_out) {
    fail(Code::user_code, "Timed out: it ran past its timeout of {} s", control_.seconds);
  }
}

Watchdog::Verdict Watchdog::judge() const {
  if (control_.stop.stop_requested() || (control_.is_abandoned && control_.is_abandoned())) return Verdict::stopped;
  return Clock::now() >= deadline_ ? Verdict::timed_out : Verdict::none;
}

void Watchdog::watch(const std::stop_token& done) {
  constexpr std::chrono::milliseconds tick{50};
  Mutex mutex;
  std::condition_variable_any changed;
  const std::stop_callback wake(control_.stop, [&] {
    const Lock lock(mutex);
    changed.notify_all();
  });
  Lock lock(mutex);
  while (!done.stop_requested()) {
    if (verdict_ == Verdict::none) verdict_ = judge();
    const bool is_ending = verdict_ != Verdict::none;
    // Again and again, as DuckDB forgets an interrupt at the start of each stage.
    if (is_ending) interrupt_();
    const auto next_look = is_ending || control_.is_abandoned ? Clock::now() + tick : deadline_;
    changed.wait_until(lock, done, next_look, [&] { return !is_ending && control_.stop.stop_requested(); });
  }
}

}  // namespace tablecast::sql
