#include "formats/excel/excel_values.h"

#include <charconv>
#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast::connect {
namespace {

using namespace std::chrono;

// The letters of a format's first section that stand for something: not those that are quoted, escaped or bracketed.
std::string placeholders_of(std::string_view code) {
  std::string letters;
  for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    if (code[at] == '"' || code[at] == '[') {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    } else if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else {
      letters += code[at];
    }
  }
  return letters;
}

std::string serial_as_text(double serial, NumberStyle style, bool counts_from_1904) {
  constexpr double last_day = 2'958'466;
  constexpr days false_leap_day(60);  // Excel counts a 29 February 1900.
  const milliseconds since(serial >= 0 && serial < last_day ? std::llround(serial * (days(1) / 1ms)) : -1);
  if (since < 0ms || (!counts_from_1904 && floor<days>(since) == false_leap_day)) {
    fail(Code::invalid, "It is styled as a date, but day {} is none", serial);
  }
  sys_days epoch = since < false_leap_day ? 1899y / 12 / 31 : 1899y / 12 / 30;
  if (counts_from_1904) epoch = 1904y / 1 / 1;
  const auto text = format_timestamp(epoch + since);  // 2026-01-30T17:34:56.250000Z
  const auto date = text.substr(0, 10);
  auto time = text.substr(11, since % 1s == 0ms ? 8 : 12);
  if (since < days(1) && (style == NumberStyle::time || !counts_from_1904)) return time;
  return style == NumberStyle::date && since % days(1) == 0ms ? date : date + "T" + time;
}

}  // namespace

NumberStyle built_in_style(std::int64_t id) {
  const auto within = [id](int first, int last) { return id >= first && id <= last; };
  if (id == 22) return NumberStyle::date_and_time;
  if (within(18, 21) || within(32, 33) || id == 45 || id == 47) return NumberStyle::time;
  return within(14, 17) || within(27, 36) || within(50, 58) ? NumberStyle::date : NumberStyle::number;
}

NumberStyle style_of_format(std::string_view code) {
  const auto lower = to_lower(code);
  // These show a length of time, which stays a number of days.
  for (const auto* elapsed : {"[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"}) {
    if (lower.contains(elapsed)) return NumberStyle::number;
  }
  const auto letters = placeholders_of(lower);
  const bool has_time = letters.contains('h') || letters.contains('s');
  const bool has_date = letters.contains('y') || letters.contains('d') || (letters.contains('m') && !has_time);
  if (has_date) return has_time ? NumberStyle::date_and_time : NumberStyle::date;
  return has_time ? NumberStyle::time : NumberStyle::number;
}

std::string number_as_text(std::string_view stored, NumberStyle style, bool counts_from_1904) {
  const auto number = scan_number(stored);
  const auto value = number ? to_float<double>(*number) : std::nullopt;
  if (!value) fail(Code::invalid, "It should hold a number, but does not");
  // A time past a day is a length of time.
  const bool is_moment = style != NumberStyle::number && (style != NumberStyle::time || (*value >= 0 && *value < 1));
  if (is_moment) return serial_as_text(*value, style, counts_from_1904);
  if (number->mark == 0 && !number->has_exponent) return std::string(stored);
  constexpr double exact_integers = 0x1p53;
  const bool is_whole = std::abs(*value) < exact_integers && *value == std::trunc(*value);
  return is_whole ? std::to_string(static_cast<std::int64_t>(*value)) : formatted("{}", *value);
}

std::string unescaped_text(std::string_view stored) {
  constexpr std::size_t escape_size = 7;
  std::string text;
  for (auto at = stored.find("_x00"); at != std::string_view::npos; at = stored.find("_x00")) {
    const auto escape = stored.substr(at, escape_size);
    unsigned code = 0;
    const bool is_escape = escape.size() == escape_size && escape.back() == '_' &&
                           std::from_chars(&escape[4], &escape.back(), code, 16).ptr == &escape.back() && code < 0x80;
    text.append(stored.substr(0, at)) += is_escape ? static_cast<char>(code) : '_';
    stored.remove_prefix(at + (is_escape ? escape_size : 1));
  }
  return text += stored;
}

void RichText::end(std::string_view element, std::string_view content) {
  if (element == "rPh") in_reading_aid_ = false;
  if (element == "t" && !in_reading_aid_) text_ += unescaped_text(content);
  if (text_.size() > limits::xml_text_bytes) {
    fail(Code::too_large, "A cell is over the limit of {} MiB", limits::xml_text_bytes / limits::mebibyte);
  }
}

std::string RichText::take() { return std::exchange(text_, {}); }

}  // namespace tablecast::connect
