// One topic's events. Those that it holds have consecutive seqs, and retention takes only the oldest.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "events/event_file.h"
#include "model/retention.h"

namespace tablecast::events {

// Thread-safe.
class TopicLog {
 public:
  TopicLog(EventFile& file, TopicKey key);

  // The newest event's seq, even once it is dropped. 0 before the first.
  std::int64_t last() const;
  // The seq of the newest event that retention has taken, or 0.
  std::int64_t dropped() const;
  std::optional<Timestamp> time_of(std::int64_t seq) const;

  // The caller holds the writer's transaction from before it reads last() until it has committed and announced.
  void insert(std::int64_t seq, const Event& event, Timestamp time);
  void announce(std::int64_t last);

  // One page. With no `after` it starts at the oldest event. Throws `conflict` if the next one has been dropped.
  std::vector<StoredEvent> read(std::optional<std::int64_t> after, std::int64_t limit) const;
  // False if there is still no event after `after`.
  bool wait(std::int64_t after, std::chrono::milliseconds patience, const std::stop_token& stop) const;

  // Drops a few of the events that are past `retention` and wait for no delivery. Returns when to call again, or
  // nothing if only an append or a delivery can make more work.
  std::optional<Timestamp> trim(const Retention& retention);

 private:
  EventFile& file_;
  TopicKey key_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any grown_;
  std::int64_t last_;
};

}  // namespace tablecast::events
