#include "value/convert.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "value/calendar.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast {
namespace {

[[noreturn]] void refuse(std::string_view kind) { fail(Code::invalid, "it is not {}", kind); }

template <typename Float>
Decimal shortest_decimal(Float number, Arena& arena) {
  if (!std::isfinite(number)) refuse("a finite number");
  std::array<char, 400> buffer;
  const char* end = std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr;
  return {arena.new_text().assign(buffer.data(), end - buffer.data())};
}

Digits digits_of(Decimal decimal) { return *Digits::parse(decimal.digits); }

template <typename Float>
Float through_digits(const Value& value, Arena& arena) {
  const auto decimal = to_decimal(value, arena);
  Float number = 0;
  const auto read = std::from_chars(decimal.digits.begin(), decimal.digits.end(), number);
  if (read.ec != std::errc() || digits_of(shortest_decimal(number, arena)) != digits_of(decimal)) {
    fail(Code::invalid, "it would be rounded");
  }
  return number;
}

}  // namespace

bool to_boolean(const Value& value) {
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* integer = value.as<Integer>(); integer && (integer->number == 0 || integer->number == 1)) {
    return integer->number == 1;
  }
  if (const auto* text = value.as<Text>(); text && (text->text == "true" || text->text == "false")) {
    return text->text == "true";
  }
  refuse("true or false");
}

Int128 to_integer(const Value& value, Int128 lowest, Int128 highest, Arena& arena) {
  Int128 number = 0;
  if (const auto* integer = value.as<Integer>()) {
    number = integer->number;
  } else {
    const auto digits = digits_of(to_decimal(value, arena));
    if (!digits.fraction.empty()) refuse("a whole number");
    number = digits.whole.size() <= 20 ? digits.unscaled(0) : highest + 1;
  }
  if (number < lowest || number > highest) fail(Code::invalid, "it is out of range");
  return number;
}

float to_float(const Value& value, Arena& arena) {
  if (const auto* single = value.as<float>()) return *single;
  if (const auto* real = value.as<double>(); real && (std::isnan(*real) || static_cast<float>(*real) == *real)) {
    return static_cast<float>(*real);
  }
  return through_digits<float>(value, arena);
}

double to_double(const Value& value, Arena& arena) {
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* single = value.as<float>()) return *single;
  return through_digits<double>(value, arena);
}

Decimal to_decimal(const Value& value, Arena& arena) {
  if (const auto* decimal = value.as<Decimal>()) return *decimal;
  if (const auto* real = value.as<double>()) return shortest_decimal(*real, arena);
  if (const auto* single = value.as<float>()) return shortest_decimal(*single, arena);
  if (const auto* flag = value.as<bool>()) return {*flag ? "1" : "0"};
  if (value.as<Integer>()) return {to_text(value, arena)};
  if (const auto* text = value.as<Text>(); text && Digits::parse(text->text)) return {text->text};
  refuse("a plain number");
}

Digits to_digits(const Value& value, int precision, int scale, Arena& arena) {
  const auto digits = digits_of(to_decimal(value, arena));
  const auto& [negative, whole, fraction] = digits;
  if (whole.empty() && fraction.empty()) return digits;
  // The powers of ten of the first and last digits that are not zero. PostgreSQL allows a scale of any size and sign.
  const auto first = whole.empty() ? -1 - std::int64_t(fraction.find_first_not_of('0')) : std::ssize(whole) - 1;
  const auto last =
      fraction.empty() ? std::ssize(whole) - 1 - std::int64_t(whole.find_last_not_of('0')) : -std::ssize(fraction);
  if (first >= precision - scale) fail(Code::invalid, "it is out of range");
  if (last < -scale) fail(Code::invalid, "it would be rounded");
  return digits;
}

std::string_view to_text(const Value& value, Arena& arena) {
  if (const auto* text = value.as<Text>()) return text->text;
  if (value.as<Bytes>()) refuse("text");
  auto& text = arena.new_text();
  append_text(text, value);
  return text;
}

std::string_view to_bytes(const Value& value) {
  if (const auto* bytes = value.as<Bytes>()) return bytes->bytes;
  if (const auto* text = value.as<Text>()) return text->text;
  refuse("binary or text");
}

Date to_date(const Value& value) {
  if (const auto* date = value.as<Date>()) return *date;
  const auto moment = to_moment(value);
  if (time_of(moment).seconds != 0 || moment.nanos != 0) fail(Code::invalid, "its time of day would be dropped");
  return day_of(moment);
}

Ticks to_moment(const Value& value) {
  if (const auto* moment = value.as<Moment>()) return moment->ticks;
  if (const auto* date = value.as<Date>()) return {date->days * seconds_per_day};
  if (const auto* text = value.as<Text>()) {
    if (const auto moment = parse_moment(text->text)) return moment->ticks;
  }
  refuse("a date, or ISO 8601 text such as 2026-01-30 or 2026-01-30T12:34:56");
}

Ticks to_time_of_day(const Value& value) {
  const auto ticks = to_duration(value);
  if (ticks.seconds < 0 || ticks.seconds >= seconds_per_day) refuse("a time of day before 24:00:00");
  return ticks;
}

Ticks to_duration(const Value& value) {
  if (const auto* duration = value.as<Duration>()) return duration->ticks;
  if (const auto* time = value.as<TimeOfDay>()) return time->ticks;
  if (const auto* text = value.as<Text>()) {
    if (const auto ticks = parse_clock(text->text)) return *ticks;
    if (const auto ticks = parse_iso_duration(text->text)) return *ticks;
  }
  refuse("a time or a duration");
}

}  // namespace tablecast
