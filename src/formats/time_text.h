// Dates and times as files spell them.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace tablecast::connect {

// How to read a date that ends with its year.
enum class DayOrder { unknown, day_first, month_first };

// A date, a time of day, or both.
struct TimeText {
  // A date such as 01/02/2024 has two readings. One that starts with its year has the same in both.
  std::optional<std::chrono::sys_days> day_first;
  std::optional<std::chrono::sys_days> month_first;
  std::optional<std::chrono::nanoseconds> time;
  std::optional<std::chrono::minutes> offset;

  bool has_date() const { return day_first || month_first; }
  // Nothing if there is no such date, or if it depends on an order that is unknown.
  std::optional<std::chrono::sys_days> date(DayOrder order) const;
};

// Dates have a four-digit year first or last, and "-", "/" or "." between their parts, or an English month's name and
// the year last. Times are H:MM[:SS[.fraction]], before 24:00, then perhaps AM or PM, and after a date perhaps Z or an
// offset.
std::optional<TimeText> scan_time(std::string_view text);

}  // namespace tablecast::connect
