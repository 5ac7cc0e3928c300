// Dates and times as their fields, and as ISO 8601.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "value/value.h"

namespace tablecast::connect::sql {

struct CivilDate {
  int year;
  unsigned month;
  unsigned day;
};

std::optional<Date> date_of(const CivilDate& civil);  // Nothing for a day that does not exist.
CivilDate civil_date(Date date);                      // Throws `invalid` past the year 32767.
Date day_of(const Ticks& moment);
Ticks time_of(const Ticks& moment);

void append_date(std::string& out, Date date);
// "-838:59:59.250": the hours have no bound.
void append_clock(std::string& out, const Ticks& ticks);
// "-PT1.500S"
void append_duration(std::string& out, const Ticks& ticks);

// Each reads the whole of `text`, as written above. A moment is a date, then optionally a time after T or a space, and
// Z or an offset.
std::optional<Moment> parse_moment(std::string_view text);
std::optional<Ticks> parse_clock(std::string_view text);
std::optional<Ticks> parse_duration(std::string_view text);

}  // namespace tablecast::connect::sql
