#include "value/calendar.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "value/number_text.h"

namespace tablecast::connect::sql {
namespace {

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

// Takes pieces off the front of a text, and remembers if one was missing.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void expect(char expected) { failed_ |= !accept(expected); }

  std::int64_t number(std::size_t fewest_digits, std::size_t most_digits, std::int64_t limit = INT64_MAX) {
    const auto length = std::min(digits_ahead(), most_digits);
    std::int64_t number = 0;
    for (const char digit : rest_.substr(0, length)) number = number * 10 + (digit - '0');
    rest_.remove_prefix(length);
    failed_ |= length < fewest_digits || number > limit;
    return number;
  }

  std::int64_t fraction() {
    if (!accept('.')) return 0;
    auto length = digits_ahead();
    auto nanos = number(1, 9);
    for (; length < 9; ++length) nanos *= 10;
    return nanos;
  }

  Ticks clock(std::int64_t last_hour) {
    const auto hours = number(2, 9, last_hour);
    expect(':');
    Ticks ticks{hours * 3600 + number(2, 2, 59) * 60};
    if (accept(':')) {
      ticks.seconds += number(2, 2, 59);
      ticks.nanos = fraction();
    }
    return ticks;
  }

  std::optional<std::int64_t> zone_offset() {
    if (accept('Z')) return 0;
    const bool west = accept('-');
    if (!west && !accept('+')) return std::nullopt;
    auto seconds = number(2, 2, 23) * 3600;
    if (accept(':') || !rest_.empty()) seconds += number(2, 2, 59) * 60;
    return west ? -seconds : seconds;
  }

  bool matched_all() const { return !failed_ && rest_.empty(); }

 private:
  std::size_t digits_ahead() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }

  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace

std::optional<Date> date_of(const CivilDate& civil) {
  const auto date = std::chrono::year(civil.year) / std::chrono::month(civil.month) / std::chrono::day(civil.day);
  if (!date.ok()) return std::nullopt;
  return Date{std::chrono::sys_days(date).time_since_epoch().count()};
}

CivilDate civil_date(Date date) {
  constexpr std::int64_t days_within_chrono = 11'000'000;
  if (std::abs(date.days) > days_within_chrono) fail(Code::invalid, "its year is out of range");
  const std::chrono::year_month_day civil{std::chrono::sys_days(std::chrono::days(date.days))};
  return {static_cast<int>(civil.year()), static_cast<unsigned>(civil.month()), static_cast<unsigned>(civil.day())};
}

Date day_of(const Ticks& moment) { return {(moment.seconds - time_of(moment).seconds) / seconds_per_day}; }

Ticks time_of(const Ticks& moment) {
  return {(moment.seconds % seconds_per_day + seconds_per_day) % seconds_per_day, moment.nanos};
}

void append_date(std::string& out, Date date) {
  const auto [year, month, day] = civil_date(date);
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

void append_duration(std::string& out, const Ticks& ticks) {
  const auto [seconds, nanos] = append_sign(out, ticks);
  append_integer(out += "PT", seconds);
  append_fraction(out, nanos);
  out += 'S';
}

std::optional<Moment> parse_moment(std::string_view text) {
  Scanner scanner(text);
  CivilDate civil{static_cast<int>(scanner.number(4, 4))};
  scanner.expect('-');
  civil.month = static_cast<unsigned>(scanner.number(2, 2));
  scanner.expect('-');
  civil.day = static_cast<unsigned>(scanner.number(2, 2));
  Ticks ticks;
  std::optional<std::int64_t> offset;
  if (scanner.accept('T') || scanner.accept(' ')) {
    ticks = scanner.clock(23);
    offset = scanner.zone_offset();
  }
  const auto date = date_of(civil);
  if (!scanner.matched_all() || !date) return std::nullopt;
  ticks.seconds += date->days * seconds_per_day - offset.value_or(0);
  return Moment{ticks, offset.has_value()};
}

std::optional<Ticks> parse_clock(std::string_view text) {
  Scanner scanner(text);
  const bool negative = scanner.accept('-');
  const auto ticks = scanner.clock(INT64_MAX);
  if (!scanner.matched_all()) return std::nullopt;
  return negative ? ticks.negated() : ticks;
}

std::optional<Ticks> parse_duration(std::string_view text) {
  Scanner scanner(text);
  const bool negative = scanner.accept('-');
  scanner.expect('P');
  scanner.expect('T');
  const Ticks ticks{scanner.number(1, 18), scanner.fraction()};
  scanner.expect('S');
  if (!scanner.matched_all()) return std::nullopt;
  return negative ? ticks.negated() : ticks;
}

}  // namespace tablecast::connect::sql
