#include "formats/time_text.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/text.h"

namespace tablecast::connect {
namespace {

using namespace std::chrono;

constexpr auto month_names =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});

// Reads left to right, and only remembers that something was amiss.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool has_failed() const { return has_failed_; }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void date(TimeText& out) {
    if (has_letter_at(0) || has_letter_at(3)) return worded_date(out);
    const bool year_leads = rest_.size() > 4 && is_digit(rest_[1]) && is_digit(rest_[2]);
    const int first = year_leads ? number(4, 4) : number(1, 2);
    const auto separator = rest_.substr(0, 1);
    require(take("-") || take("/") || take("."));
    const int second = number(1, 2);
    require(take(separator));
    const int third = year_leads ? number(1, 2) : number(4, 4);
    const year_month_day day_first = year_leads ? year(first) / second / third : year(third) / second / first;
    const year_month_day month_first = year_leads ? day_first : year(third) / first / second;
    if (day_first.ok()) out.day_first = day_first;
    if (month_first.ok()) out.month_first = month_first;
    require(out.has_date() && day_first.year() > 0y);
  }

  nanoseconds time() {
    int hour = number(1, 2);
    require(take(":"));
    const int minute = number(2, 2);
    const bool has_seconds = take(":");
    const int second = has_seconds ? number(2, 2) : 0;
    const auto part = has_seconds && (take(".") || take(",")) ? fraction() : 0ns;
    require(hour < 24 && minute < 60 && second < 60);
    const bool is_afternoon = take(" PM") || take(" pm");
    if (is_afternoon || take(" AM") || take(" am")) {
      require(hour >= 1 && hour <= 12);
      hour = hour % 12 + (is_afternoon ? 12 : 0);
    }
    return hours(hour) + minutes(minute) + seconds(second) + part;
  }

  minutes offset() {
    take(" ");
    if (take("Z") || take("UTC")) return 0min;
    const bool is_behind = take("-");
    require(is_behind || take("+"));
    const int hour = number(2, 2);
    const int minute = take(":") || !at_end() ? number(2, 2) : 0;
    require(hour < 24 && minute < 60);
    return (hours(hour) + minutes(minute)) * (is_behind ? -1 : 1);
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  bool has_letter_at(std::size_t at) const {
    return at < rest_.size() && (rest_[at] | ' ') >= 'a' && (rest_[at] | ' ') <= 'z';
  }

  // "30 Jan 2026", "30-JAN-2026" or "January 30, 2026".
  void worded_date(TimeText& out) {
    const auto gap = [this] { require(take(", ") || take(" ") || take("-")); };
    const bool month_leads = has_letter_at(0);
    int day = month_leads ? 0 : number(1, 2);
    if (!month_leads) gap();
    const int month = month_by_name();
    gap();
    if (month_leads) {
      day = number(1, 2);
      gap();
    }
    const year_month_day date = year(number(4, 4)) / month / day;
    require(date.ok() && date.year() > 0y);
    if (!has_failed_) out.day_first = out.month_first = date;
  }

  // 0 for none.
  int month_by_name() {
    std::size_t size = 0;
    while (has_letter_at(size)) ++size;
    const auto word = to_lower(rest_.substr(0, size));
    rest_.remove_prefix(size);
    const auto* name =
        std::ranges::find_if(month_names, [&](std::string_view one) { return size >= 3 && one.starts_with(word); });
    return name == month_names.end() ? 0 : static_cast<int>(name - month_names.begin()) + 1;
  }

  void require(bool condition) { has_failed_ = has_failed_ || !condition; }

  int number(std::size_t fewest_digits, std::size_t most_digits) {
    int value = 0;
    std::size_t count = 0;
    for (; count < most_digits && count < rest_.size() && is_digit(rest_[count]); ++count) {
      value = value * 10 + (rest_[count] - '0');
    }
    require(count >= fewest_digits);
    rest_.remove_prefix(count);
    return value;
  }

  nanoseconds fraction() {
    constexpr std::size_t most_digits = 9;
    const auto size = rest_.size();
    int value = number(1, most_digits);
    for (auto digits = size - rest_.size(); digits < most_digits; ++digits) value *= 10;
    return nanoseconds(value);
  }

  std::string_view rest_;
  bool has_failed_ = false;
};

}  // namespace

std::optional<sys_days> TimeText::date(DayOrder order) const {
  if (order == DayOrder::day_first) return day_first;
  return order == DayOrder::month_first || day_first == month_first ? month_first : std::nullopt;
}

[[gnu::flatten]] std::optional<TimeText> scan_time(std::string_view text) {
  std::optional<TimeText> scanned(std::in_place);
  Reader reader(text);
  if (text.size() > 2 && (text[1] == ':' || text[2] == ':')) {
    scanned->time = reader.time();
  } else {
    reader.date(*scanned);
    if (reader.take("T") || reader.take(" ")) scanned->time = reader.time();
    if (scanned->time && !reader.at_end()) scanned->offset = reader.offset();
  }
  if (reader.has_failed() || !reader.at_end()) scanned.reset();
  return scanned;
}

}  // namespace tablecast::connect
