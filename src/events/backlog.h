// What an outside topic's receiver has yet to get: the events past its cursor, and the parked ones.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "events/topic_log.h"

namespace tablecast::events {

// Thread-safe.
class Backlog {
 public:
  struct Batch {
    std::vector<StoredEvent> events;
    bool is_resend = false;  // They are parked ones.
  };

  Backlog(EventFile& file, TopicKey key, const TopicLog& log) : file_(file), key_(key), log_(log) {}

  // The events up to this seq are delivered or parked. Nothing if the topic has no receiver.
  std::optional<std::int64_t> cursor() const;
  std::int64_t parked_count() const;
  std::vector<ParkedEvent> parked(std::int64_t after, std::int64_t limit) const;

  // What to send now, in order: parked events that are to be resent come first.
  Batch next() const;
  // Records the fate of consecutive events of a batch: each is delivered, or parked for the reason beside it. A power
  // cut may undo that, and they are then sent again.
  void settle(std::span<const StoredEvent> events, std::span<const std::optional<std::string>> reasons, bool is_resend);

  // These return how many events they concern.
  std::int64_t resend_parked(std::optional<std::int64_t> only);
  std::int64_t rewind(std::int64_t after);
  std::int64_t discard(std::int64_t through);

 private:
  std::int64_t cursor_in_transaction();

  EventFile& file_;
  TopicKey key_;
  const TopicLog& log_;
};

}  // namespace tablecast::events
