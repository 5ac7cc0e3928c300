// Sends one topic's undelivered events to its receiver, in order, on a thread of its own.
//
// An event that fails is tried again, ever less often, and those after it wait. One that is refused is parked (set
// aside), and the rest go on. Failures are not stored: a restart tries at once, and so finds them again.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/mutex.h"
#include "base/retry.h"
#include "events/receiver.h"
#include "events/topic_log.h"
#include "events/topics.h"

namespace tablecast::events {

class Deliverer {
 public:
  // `on_progress` is called from its thread whenever the cursor may have moved.
  Deliverer(std::string topic, Address address, Backlog& backlog, std::function<void()> on_progress);

  // The log has grown.
  void wake();
  // A person has changed the backlog: it forgets what it has read, and tries at once, even after `gone`.
  void start_over();
  // Lets several end at the same time. Destruction waits for it.
  void request_stop() { thread_.request_stop(); }

  DeliveryHealth health() const;

 private:
  void run(const std::stop_token& stop);
  // Both return what the topic must wait for, if anything.
  std::optional<Verdict> drain(const std::stop_token& stop);
  std::optional<Verdict> settle(std::span<const StoredEvent>& events, std::span<const Verdict> verdicts,
                                bool is_resend);
  void forget_faults();
  void note_error(const std::string& message);
  void await_work(const std::stop_token& stop);
  void back_off(const Verdict& verdict, const std::stop_token& stop);

  const std::string topic_;
  const Address address_;
  Backlog& backlog_;
  const std::function<void()> on_progress_;

  // Its thread's own. The pauses and the count start again when an event is accepted.
  std::unique_ptr<Receiver> receiver_;
  Retry retry_;
  int refusals_ = 0;

  mutable Mutex mutex_;
  std::condition_variable_any signal_;
  bool has_work_ GUARDED_BY(mutex_) = true;
  std::atomic<bool> starts_over_ = false;
  DeliveryHealth health_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace tablecast::events
