// Cron masks. Written here because the libraries work in the process's own zone, and miss or double ticks when the
// clocks change.
#pragma once

#include <bitset>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tablecast {

class CronSchedule {
 public:
  // Throws `invalid`, naming the field, for a bad mask, an unknown zone, or a date that never comes.
  CronSchedule(std::string_view mask, std::string_view timezone);

  // The first tick after `time`. A wall-clock time that the zone skips ticks once, when the gap ends. One that it
  // repeats ticks the first time only, unless the mask takes every hour.
  Timestamp next_after(Timestamp time) const;

  const std::string& mask() const { return mask_; }
  const std::string& timezone() const { return timezone_; }
  bool operator==(const CronSchedule&) const = default;

 private:
  using Field = std::bitset<60>;

  void parse_fields(std::string_view mask);
  bool matches(std::chrono::local_days day) const;
  std::optional<Timestamp> first_tick_on(std::chrono::local_days day, Timestamp after) const;

  std::string mask_;
  std::string timezone_;
  const std::chrono::time_zone* zone_ = nullptr;
  std::optional<std::chrono::seconds> interval_;
  Field minutes_, hours_, days_, months_, weekdays_;
  bool either_day_matches_ = false;
};

}  // namespace tablecast
