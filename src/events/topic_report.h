// How a topic stands, for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/enum_names.h"

namespace tablecast::events {

enum class TopicStatus {
  ok,
  retrying,
  stopped,  // Its receiver asked for no more.
  retired,  // No dataset names it.
  paused,   // With the whole server.
};
constexpr EnumNames<TopicStatus, 5> topic_statuses{"topic status", {"ok", "retrying", "stopped", "retired", "paused"}};

struct DeliveryHealth {
  TopicStatus status = TopicStatus::ok;
  std::optional<std::string> last_error;  // It stays after delivery has recovered.
  std::optional<Timestamp> last_error_at;
  std::optional<Timestamp> next_attempt;
};

struct TopicReport {
  std::string name;
  std::string kind;
  std::string retention;
  std::int64_t dropped = 0;  // It holds the events after this seq,
  std::int64_t last = 0;     // up to this one.
  std::optional<std::int64_t> delivered;
  std::optional<Timestamp> waiting_since;  // The time of the oldest event that is yet to be delivered.
  std::int64_t parked = 0;
  DeliveryHealth health;
};

}  // namespace tablecast::events
