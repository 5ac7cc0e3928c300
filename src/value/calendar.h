// A Value's dates and moments as year, month and day, and as ISO 8601 text. It builds on base/calendar.h.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "value/value.h"

namespace tablecast {

std::optional<Date> date_of(const CivilDate& civil);  // Nothing for a day that does not exist.
CivilDate civil_date(Date date);                      // Throws `invalid` past the year 32767.
inline Date day_of(const Ticks& moment) { return {days_since_1970(moment)}; }

// As the writers of base/calendar.h, but they throw as civil_date does, since no database holds such a year.
void append_date(std::string& out, Date date);
void append_moment(std::string& out, const Moment& moment);

// The whole of `text`, in TimeSyntax::iso.
std::optional<Moment> parse_moment(std::string_view text);

}  // namespace tablecast
