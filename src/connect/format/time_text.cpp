#include "connect/format/time_text.h"

#include <cstddef>

namespace tablecast::connect {
namespace {

using namespace std::chrono;

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int> take_number(std::string_view& text, std::size_t fewest_digits, std::size_t most_digits) {
  int value = 0;
  std::size_t count = 0;
  for (; count < most_digits && count < text.size() && text[count] >= '0' && text[count] <= '9'; ++count) {
    value = value * 10 + (text[count] - '0');
  }
  if (count < fewest_digits) return std::nullopt;
  text.remove_prefix(count);
  return value;
}

std::optional<sys_days> real_date(int y, int m, int d) {
  const year_month_day date = year(y) / m / d;
  return y > 0 && date.ok() ? std::optional<sys_days>(date) : std::nullopt;
}

std::optional<TimeText> take_date(std::string_view& text) {
  const auto leading_year = take_number(text, 4, 4);
  const auto first = leading_year ? leading_year : take_number(text, 1, 2);
  if (!first || text.empty() || (text[0] != '-' && text[0] != '/' && text[0] != '.')) return std::nullopt;
  const auto separator = text.substr(0, 1);
  text.remove_prefix(1);
  const auto second = take_number(text, 1, 2);
  if (!second || !take(text, separator)) return std::nullopt;
  const auto third = leading_year ? take_number(text, 1, 2) : take_number(text, 4, 4);
  if (!third) return std::nullopt;
  TimeText date;
  date.day_first = leading_year ? real_date(*first, *second, *third) : real_date(*third, *second, *first);
  date.month_first = leading_year ? date.day_first : real_date(*third, *first, *second);
  return date.has_date() ? std::optional(date) : std::nullopt;
}

std::optional<nanoseconds> take_fraction(std::string_view& text) {
  constexpr std::size_t most_digits = 9;
  if (!take(text, ".") && !take(text, ",")) return nanoseconds(0);
  const auto size = text.size();
  auto value = take_number(text, 1, most_digits);
  if (!value) return std::nullopt;
  for (auto digits = size - text.size(); digits < most_digits; ++digits) *value *= 10;
  return nanoseconds(*value);
}

std::optional<nanoseconds> take_time(std::string_view& text) {
  auto hour = take_number(text, 1, 2);
  if (!hour || !take(text, ":")) return std::nullopt;
  const auto minute = take_number(text, 2, 2);
  const bool has_seconds = take(text, ":");
  const auto second = has_seconds ? take_number(text, 2, 2) : 0;
  const auto fraction = has_seconds ? take_fraction(text) : nanoseconds(0);
  if (!minute || !second || !fraction || *hour > 23 || *minute > 59 || *second > 59) return std::nullopt;
  const bool is_afternoon = take(text, " PM") || take(text, " pm");
  if (is_afternoon || take(text, " AM") || take(text, " am")) {
    if (*hour < 1 || *hour > 12) return std::nullopt;
    hour = *hour % 12 + (is_afternoon ? 12 : 0);
  }
  return hours(*hour) + minutes(*minute) + seconds(*second) + *fraction;
}

std::optional<minutes> take_offset(std::string_view& text) {
  take(text, " ");
  if (take(text, "Z") || take(text, "UTC")) return minutes(0);
  const bool is_behind = take(text, "-");
  if (!is_behind && !take(text, "+")) return std::nullopt;
  const auto hour = take_number(text, 2, 2);
  const auto minute = take(text, ":") || !text.empty() ? take_number(text, 2, 2) : 0;
  if (!hour || !minute || *hour > 23 || *minute > 59) return std::nullopt;
  return (hours(*hour) + minutes(*minute)) * (is_behind ? -1 : 1);
}

}  // namespace

std::optional<sys_days> TimeText::date(DayOrder order) const {
  if (order == DayOrder::day_first) return day_first;
  return order == DayOrder::month_first || day_first == month_first ? month_first : std::nullopt;
}

std::optional<TimeText> scan_time(std::string_view text) {
  if (text.substr(0, 3).contains(':')) {
    const auto time = take_time(text);
    return time && text.empty() ? std::optional(TimeText{.time = time}) : std::nullopt;
  }
  auto scanned = take_date(text);
  if (!scanned || text.empty()) return scanned;
  if (!take(text, "T") && !take(text, " ")) return std::nullopt;
  scanned->time = take_time(text);
  if (!scanned->time) return std::nullopt;
  if (text.empty()) return scanned;
  scanned->offset = take_offset(text);
  return scanned->offset && text.empty() ? scanned : std::nullopt;
}

}  // namespace tablecast::connect
