// How a feed sleeps until there may be more in the outbox.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "base/files.h"
#include "base/mutex.h"

namespace tablecast::dataset {

// Wakes the feeds after each of this server's own commits. Thread-safe.
class CommitNotifier {
 public:
  void notify();
  // `counter` is an eventfd. Each commit raises it until it is removed.
  void add(int counter);
  void remove(int counter);

 private:
  friend Mutex mutex_;
  std::vector<int> counters_ GUARDED_BY(mutex_);
};

// Other processes' commits are noticed by their writes to SQLite's log. Such a write comes before the commit can be
// seen, and the step that makes it visible raises no event, so each is followed by looks at growing intervals.
class CommitListener {
 public:
  // `log` is the write-ahead log, if other processes' commits matter. It must exist.
  CommitListener(CommitNotifier& notifier, const std::optional<Path>& log, const std::stop_token& stop);
  CommitListener(const CommitListener&) = delete;
  CommitListener& operator=(const CommitListener&) = delete;
  ~CommitListener();

  // Returns once something may have been committed since the last call, on a stop request, or after `longest`.
  void wait(std::optional<std::chrono::milliseconds> longest);

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<std::chrono::milliseconds> next_look() const;

  CommitNotifier& notifier_;
  Descriptor woken_;
  Descriptor log_events_;
  bool must_poll_ = false;  // The system has no inotify watch to spare.
  std::optional<Clock::time_point> log_written_;
  bool is_log_busy_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace tablecast::dataset
