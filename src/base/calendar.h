// Dates, times and durations as text: the one parser and the one writer. base/clock.h has the time of day now.
//
// Parsing does not throw, so it is fit for every cell of a file.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

constexpr std::int64_t seconds_per_day = 86'400;
constexpr std::int64_t nanos_per_second = 1'000'000'000;

// A length of time, or a moment as the time since 1970. It holds any 64-bit count of any unit exactly.
struct Ticks {
  std::int64_t seconds = 0;
  std::int64_t nanos = 0;  // Never negative: half a second ago is {-1, 500'000'000}.

  static Ticks of(std::int64_t count, std::int64_t per_second) {
    const Ticks ticks{count / per_second, count % per_second * (nanos_per_second / per_second)};
    return ticks.nanos < 0 ? Ticks{ticks.seconds - 1, ticks.nanos + nanos_per_second} : ticks;
  }
  // Throws `invalid` if that would drop a digit or overflow.
  std::int64_t count(std::int64_t per_second) const;
  Ticks negated() const { return nanos == 0 ? Ticks{-seconds, 0} : Ticks{-seconds - 1, nanos_per_second - nanos}; }
};

// The time since midnight.
inline Ticks time_of(const Ticks& moment) {
  return {(moment.seconds % seconds_per_day + seconds_per_day) % seconds_per_day, moment.nanos};
}
inline std::int64_t days_since_1970(const Ticks& moment) {
  return (moment.seconds - time_of(moment).seconds) / seconds_per_day;
}

struct CivilDate {
  int year;
  unsigned month;
  unsigned day;
};

CivilDate civil_from_days(std::int64_t days);

// Each is a date, then optionally a time after T or a space, then optionally Z or an offset.
enum class TimeSyntax {
  // ISO 8601 with every field at its full width, as the writers below give it. For values in tables.
  iso,
  // ISO 8601 whose fields may lack leading zeros, to the microsecond. For options and records.
  loose,
  // Dates have a four-digit year first or last, and "-", "/" or "." between their parts, or an English month's name and
  // the year last. Times are H:MM[:SS[.fraction]], before 24:00, then perhaps AM or PM, and may stand alone.
  file,
};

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
  // In UTC, if it has an offset. The date must be one that starts with its year.
  Ticks since_1970() const;
};

// Each reads the whole of `text`. The last two read what append_clock and append_duration write.
std::optional<TimeText> scan_time(std::string_view text, TimeSyntax syntax = TimeSyntax::file);
std::optional<Ticks> parse_clock(std::string_view text);
std::optional<Ticks> parse_iso_duration(std::string_view text);

// A fraction of a second has 3, 6 or 9 digits: the fewest that are exact.

// "2026-01-30"
void append_iso_date(std::string& out, std::int64_t days);
// "-838:59:59.250": the hours have no bound.
void append_clock(std::string& out, const Ticks& ticks);
// "2026-01-30T12:34:56.250", and a Z if it is zoned.
void append_moment(std::string& out, const Ticks& moment, bool is_zoned);
// "-PT1.500S"
void append_duration(std::string& out, const Ticks& ticks);

}  // namespace tablecast
