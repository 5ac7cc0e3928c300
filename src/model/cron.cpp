#include "model/cron.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace tablecast {
namespace {

using namespace std::chrono;

struct FieldKind {
  std::string_view name;
  int least;
  int most;
  std::string_view words;  // For least, least + 1 and so on.
};

constexpr FieldKind minute_field{"minute", 0, 59, ""};
constexpr FieldKind hour_field{"hour", 0, 23, ""};
constexpr FieldKind day_field{"day of month", 1, 31, ""};
constexpr FieldKind month_field{
    "month", 1, 12, "january february march april may june july august september october november december"};
constexpr FieldKind weekday_field{"day of week", 0, 7, "sunday monday tuesday wednesday thursday friday saturday"};

int parse_value(std::string_view text, const FieldKind& kind) {
  int value = kind.least;
  for (const auto word : split(kind.words, " ")) {
    if (!word.empty() && (text == word || text == word.substr(0, 3))) return value;
    ++value;
  }
  const auto number = parse_integer(text);
  if (!number || *number < kind.least || *number > kind.most) {
    fail(Code::invalid, "the {} '{}' is not between {} and {}", kind.name, text, kind.least, kind.most);
  }
  return static_cast<int>(*number);
}

std::bitset<60> parse_field(std::string_view text, const FieldKind& kind) {
  std::bitset<60> values;
  for (const auto item : split(text, ",")) {
    const auto range_and_step = split(item, "/");
    const auto ends = split(range_and_step[0], "-");
    const auto step = range_and_step.size() == 1 ? 1 : parse_integer(range_and_step[1]).value_or(0);
    if (range_and_step.size() > 2 || ends.size() > 2 || step < 1 || step > kind.most + 1) {
      fail(Code::invalid, "the {} '{}' is not a value, a range a-b or a step such as */5", kind.name, item);
    }
    const bool is_all = range_and_step[0] == "*" || range_and_step[0] == "?";
    const int first = is_all ? kind.least : parse_value(ends[0], kind);
    int last = is_all || range_and_step.size() == 2 ? kind.most : first;
    if (ends.size() == 2) last = parse_value(ends[1], kind);
    if (&kind == &weekday_field && last == 0 && first > 0) last = kind.most;  // As in FRI-SUN.
    if (first > last) fail(Code::invalid, "the {} range '{}' runs backwards", kind.name, item);
    for (std::int64_t value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

std::string_view expand_shorthand(std::string_view mask) {
  const std::map<std::string_view, std::string_view> shorthands{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  if (!mask.starts_with('@')) return mask;
  const auto found = shorthands.find(mask);
  if (found == shorthands.end()) fail(Code::invalid, "use @hourly, @daily, @weekly, @monthly, @yearly or @every 30s");
  return found->second;
}

}  // namespace

CronSchedule::CronSchedule(std::string_view mask, std::string_view timezone) : mask_(mask), timezone_(timezone) {
  try {
    zone_ = locate_zone(timezone);
  } catch (const std::runtime_error&) {
    fail(Code::invalid, "'{}' is not a time zone. Use a name such as Europe/Madrid", timezone);
  }
  at_place(formatted("Bad cron mask '{}'", mask), [&] {
    constexpr std::string_view every = "@every";
    const auto lower = to_lower(replace_all(trim(mask), "\t", " "));
    if (lower.starts_with(every)) {
      interval_ = parse_duration(trim(std::string_view(lower).substr(every.size())));
      if (!interval_) fail(Code::invalid, "@every takes a time such as 30s, 5m, 1h30m or 1d");
    } else {
      parse_fields(expand_shorthand(lower));
      next_after(Timestamp{});
    }
  });
}

void CronSchedule::parse_fields(std::string_view mask) {
  auto fields = split(mask, " ");
  std::erase(fields, "");
  if (fields.size() != 5) {
    fail(Code::invalid, "it has {}, not five: minute, hour, day of month, month, day of week",
         counted(std::ssize(fields), "field"));
  }
  minutes_ = parse_field(fields[0], minute_field);
  hours_ = parse_field(fields[1], hour_field);
  days_ = parse_field(fields[2], day_field);
  months_ = parse_field(fields[3], month_field);
  weekdays_ = parse_field(fields[4], weekday_field);
  if (weekdays_[7]) weekdays_.set(0);
  const auto is_restricted = [](std::string_view field) { return !field.starts_with('*') && field != "?"; };
  either_day_matches_ = is_restricted(fields[2]) && is_restricted(fields[4]);
}

bool CronSchedule::matches(local_days day) const {
  const year_month_day date(day);
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_[weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_matches_ ? by_date || by_weekday : by_date && by_weekday);
}

std::optional<Timestamp> CronSchedule::first_tick_on(local_days day, Timestamp after) const {
  std::optional<Timestamp> first;
  const auto consider = [&](Timestamp tick) {
    if (tick > after && (!first || tick < *first)) first = tick;
  };
  for (int minute = 0; minute < 24 * 60; ++minute) {
    if (!hours_[minute / 60] || !minutes_[minute % 60]) continue;
    const auto wall_clock = day + minutes(minute);
    consider(zone_->to_sys(wall_clock, choose::earliest));
    if (hours_.count() == 24) consider(zone_->to_sys(wall_clock, choose::latest));
  }
  return first;
}

Timestamp CronSchedule::next_after(Timestamp time) const {
  if (interval_) return time + *interval_;
  constexpr int days_until_every_date_has_had_every_weekday = 41 * 366;
  // From the day before, as clocks that go back at midnight repeat its last hour.
  auto day = floor<days>(zone_->to_local(time)) - days(1);
  for (int i = 0; i < days_until_every_date_has_had_every_weekday; ++i, ++day) {
    if (!matches(day)) continue;
    if (const auto tick = first_tick_on(day, time)) return *tick;
  }
  fail(Code::invalid, "that date never comes");
}

}  // namespace tablecast
