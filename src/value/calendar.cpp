#include "value/calendar.h"

#include <chrono>

#include "base/error.h"

namespace tablecast {
namespace {

std::int64_t checked_days(Date date) {
  constexpr std::int64_t days_within_chrono = 11'000'000;
  if (std::abs(date.days) > days_within_chrono) fail(Code::invalid, "its year is out of range");
  return date.days;
}

}  // namespace

std::optional<Date> date_of(const CivilDate& civil) {
  const auto date = std::chrono::year(civil.year) / std::chrono::month(civil.month) / std::chrono::day(civil.day);
  if (!date.ok()) return std::nullopt;
  return Date{std::chrono::sys_days(date).time_since_epoch().count()};
}

CivilDate civil_date(Date date) { return civil_from_days(checked_days(date)); }

void append_date(std::string& out, Date date) { append_iso_date(out, checked_days(date)); }

void append_moment(std::string& out, const Moment& moment) {
  checked_days(day_of(moment.ticks));
  append_moment(out, moment.ticks, moment.zoned);
}

std::optional<Moment> parse_moment(std::string_view text) {
  const auto scanned = scan_time(text, TimeSyntax::iso);
  if (!scanned) return std::nullopt;
  return Moment{scanned->since_1970(), scanned->offset.has_value()};
}

}  // namespace tablecast
