#include "base/calendar.h"

#include <algorithm>
#include <array>

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"

namespace tablecast {
namespace {

using namespace std::chrono;

constexpr auto month_names =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});

// Reads left to right, and only remembers that something was amiss.
class TimeScanner {
 public:
  TimeScanner(std::string_view text, TimeSyntax syntax) : rest_(text), syntax_(syntax) {}

  bool at_end() const { return rest_.empty(); }
  bool has_matched_all() const { return !has_failed_ && at_end(); }
  void require(bool condition) { has_failed_ = has_failed_ || !condition; }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  template <typename Integer = int>
  Integer number(std::size_t fewest_digits, std::size_t most_digits) {
    Integer value = 0;
    std::size_t count = 0;
    for (; count < most_digits && has_digit_at(count); ++count) value = value * 10 + (rest_[count] - '0');
    require(count >= fewest_digits);
    rest_.remove_prefix(count);
    return value;
  }

  // Of a second, in nanoseconds, if one comes next.
  int fraction() {
    constexpr std::size_t nano_digits = 9;
    constexpr std::size_t micro_digits = 6;
    if (!take(".") && !(in_file() && take(","))) return 0;
    const auto size = rest_.size();
    int value = is_loose() ? number(0, micro_digits) : number(1, nano_digits);
    for (auto digits = size - rest_.size(); digits < nano_digits; ++digits) value *= 10;
    return value;
  }

  void date(TimeText& out) {
    if (in_file()) return has_letter_at(0) || has_letter_at(3) ? worded_date(out) : numbered_date(out);
    if (is_loose()) take("+");
    const int years = number(is_loose() ? 1 : 4, 4);
    require(take("-"));
    const int month = two_digits();
    require(take("-"));
    const year_month_day date = year(years) / month / two_digits();
    require(date.ok());
    if (!has_failed_) out.day_first = out.month_first = date;
  }

  Ticks clock(std::int64_t last_hour) {
    const auto hour = syntax_ == TimeSyntax::iso ? number<std::int64_t>(2, 9) : number(1, 2);
    require(take(":"));
    const int minute = two_digits();
    require(hour <= last_hour && minute <= (is_loose() ? 60 : 59));
    Ticks ticks{hour * 3600 + minute * 60};
    if (!take(":")) return ticks;
    const bool is_only_fraction = is_loose() && rest_.starts_with('.') && has_digit_at(1);
    const int second = is_only_fraction ? 0 : two_digits();
    require(second < 60);
    return {ticks.seconds + second, fraction()};
  }

  nanoseconds time_of_day() {
    constexpr seconds half_day = 12h;
    const Ticks ticks = clock(23);
    seconds time(has_failed_ ? 0 : ticks.seconds);
    const bool is_afternoon = in_file() && (take(" PM") || take(" pm"));
    if (is_afternoon || (in_file() && (take(" AM") || take(" am")))) {
      require(time >= 1h && time < 13h);
      time = time % half_day + (is_afternoon ? half_day : 0s);
    }
    return time + nanoseconds(ticks.nanos);
  }

  minutes offset() {
    if (in_file()) take(" ");
    if (take("Z") || (in_file() && take("UTC"))) return 0min;
    const bool is_behind = take("-");
    require(is_behind || take("+"));
    const int hour = two_digits();
    const int minute = take(":") || (!is_loose() && !at_end()) ? number(2, 2) : 0;
    require(is_loose() || (hour < 24 && minute < 60));
    return (hours(hour) + minutes(minute)) * (is_behind ? -1 : 1);
  }

 private:
  bool in_file() const { return syntax_ == TimeSyntax::file; }
  bool is_loose() const { return syntax_ == TimeSyntax::loose; }

  bool has_digit_at(std::size_t at) const { return at < rest_.size() && rest_[at] >= '0' && rest_[at] <= '9'; }
  bool has_letter_at(std::size_t at) const {
    return at < rest_.size() && (rest_[at] | ' ') >= 'a' && (rest_[at] | ' ') <= 'z';
  }

  int two_digits() { return number(is_loose() ? 1 : 2, 2); }

  // "2026/1/30", "30.01.2026" or "1-30-2026".
  void numbered_date(TimeText& out) {
    const bool year_leads = rest_.size() > 4 && has_digit_at(1) && has_digit_at(2);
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

  std::string_view rest_;
  TimeSyntax syntax_;
  bool has_failed_ = false;
};

void append_fraction(std::string& out, std::int64_t nanos) {
  if (nanos == 0) return;
  out += '.';
  if (nanos % 1'000'000 == 0) return append_integer(out, nanos / 1'000'000, 3);
  if (nanos % 1'000 == 0) return append_integer(out, nanos / 1'000, 6);
  append_integer(out, nanos, 9);
}

Ticks append_sign(std::string& out, const Ticks& ticks) {
  if (ticks.seconds >= 0) return ticks;
  out += '-';
  return ticks.negated();
}

}  // namespace

std::int64_t Ticks::count(std::int64_t per_second) const {
  const auto nanos_per_tick = nanos_per_second / per_second;
  if (nanos % nanos_per_tick != 0) fail(Code::invalid, "its fraction of a second would be rounded");
  const Int128 total = Int128{seconds} * per_second + nanos / nanos_per_tick;
  if (total < INT64_MIN || total > INT64_MAX) fail(Code::invalid, "it is out of range");
  return static_cast<std::int64_t>(total);
}

// By hand, as std::chrono::year ends at 32767.
CivilDate civil_from_days(std::int64_t days) {
  constexpr std::int64_t days_per_era = 146'097;  // Of 400 years.
  const auto since_march_of_year_zero = days + 719'468;
  const auto day_of_era = (since_march_of_year_zero % days_per_era + days_per_era) % days_per_era;
  const auto era = (since_march_of_year_zero - day_of_era) / days_per_era;
  const auto year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36'524 - day_of_era / 146'096) / 365;
  const auto day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
  const auto months_since_march = (5 * day_of_year + 2) / 153;
  const auto month = (months_since_march + 2) % 12 + 1;
  return {static_cast<int>(era * 400 + year_of_era + (month <= 2 ? 1 : 0)), static_cast<unsigned>(month),
          static_cast<unsigned>(day_of_year - (153 * months_since_march + 2) / 5 + 1)};
}

std::optional<sys_days> TimeText::date(DayOrder order) const {
  if (order == DayOrder::day_first) return day_first;
  return order == DayOrder::month_first || day_first == month_first ? month_first : std::nullopt;
}

Ticks TimeText::since_1970() const {
  const auto of_day = Ticks::of(time.value_or(0ns).count(), nanos_per_second);
  const seconds midnight = day_first->time_since_epoch() - offset.value_or(0min);
  return {midnight.count() + of_day.seconds, of_day.nanos};
}

[[gnu::flatten]] std::optional<TimeText> scan_time(std::string_view text, TimeSyntax syntax) {
  constexpr std::size_t date_length = 10;
  std::optional<TimeText> scanned(std::in_place);
  TimeScanner scanner(text, syntax);
  if (syntax == TimeSyntax::file && text.size() > 2 && (text[1] == ':' || text[2] == ':')) {
    scanned->time = scanner.time_of_day();
  } else {
    scanner.date(*scanned);
    const bool allows_space = syntax != TimeSyntax::loose || text.find(' ') == date_length;
    if (scanner.take("T") || (allows_space && scanner.take(" "))) scanned->time = scanner.time_of_day();
    if (scanned->time && !scanner.at_end()) scanned->offset = scanner.offset();
  }
  if (!scanner.has_matched_all()) scanned.reset();
  return scanned;
}

std::optional<Ticks> parse_clock(std::string_view text) {
  TimeScanner scanner(text, TimeSyntax::iso);
  const bool is_negative = scanner.take("-");
  const auto ticks = scanner.clock(INT64_MAX);
  if (!scanner.has_matched_all()) return std::nullopt;
  return is_negative ? ticks.negated() : ticks;
}

std::optional<Ticks> parse_iso_duration(std::string_view text) {
  TimeScanner scanner(text, TimeSyntax::iso);
  const bool is_negative = scanner.take("-");
  scanner.require(scanner.take("PT"));
  const Ticks ticks{scanner.number<std::int64_t>(1, 18), scanner.fraction()};
  scanner.require(scanner.take("S"));
  if (!scanner.has_matched_all()) return std::nullopt;
  return is_negative ? ticks.negated() : ticks;
}

void append_iso_date(std::string& out, std::int64_t days) {
  const auto [year, month, day] = civil_from_days(days);
  append_integer(out, year, 4);
  append_integer(out += '-', month, 2);
  append_integer(out += '-', day, 2);
}

void append_clock(std::string& out, const Ticks& ticks) {
  const auto [seconds, nanos] = append_sign(out, ticks);
  append_integer(out, seconds / 3600, 2);
  append_integer(out += ':', seconds / 60 % 60, 2);
  append_integer(out += ':', seconds % 60, 2);
  append_fraction(out, nanos);
}

void append_moment(std::string& out, const Ticks& moment, bool is_zoned) {
  append_iso_date(out, days_since_1970(moment));
  append_clock(out += 'T', time_of(moment));
  if (is_zoned) out += 'Z';
}

void append_duration(std::string& out, const Ticks& ticks) {
  const auto [seconds, nanos] = append_sign(out, ticks);
  append_integer(out += "PT", seconds);
  append_fraction(out, nanos);
  out += 'S';
}

}  // namespace tablecast
