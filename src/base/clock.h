// Wall-clock time, for display and schedules. It never decides the order of anything.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

using Timestamp = std::chrono::time_point<std::chrono::system_clock, std::chrono::microseconds>;

Timestamp now();

inline std::optional<Timestamp> earlier(std::optional<Timestamp> a, std::optional<Timestamp> b) {
  return !a || (b && *b < *a) ? b : a;
}

// "2026-01-30T17:34:56.250000Z"
std::string format_timestamp(Timestamp time);

// Reads ISO 8601: a date, optionally a time, optionally Z or an offset. With no offset the time is UTC.
std::optional<Timestamp> parse_timestamp(std::string_view text);

// "30s", "1h30m", "7d": from a second to a hundred years.
std::optional<std::chrono::seconds> parse_duration(std::string_view text);

}  // namespace tablecast
