#include "base/decimal.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace tablecast {
namespace {

char take_either(std::string_view& text, char one, char other) {
  if (text.empty() || (text.front() != one && text.front() != other)) return 0;
  const char taken = text.front();
  text.remove_prefix(1);
  return taken;
}

int exponent_of(std::string_view digits) {
  constexpr std::int64_t beyond_any_number = 1'000'000'000;
  std::int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), beyond_any_number);
  return static_cast<int>(exponent);
}

}  // namespace

// Swedish and Norwegian programs write a true minus sign.
bool take_minus(std::string_view& text) {
  constexpr std::string_view true_minus = "\u2212";
  if (!text.starts_with(true_minus)) return take_either(text, '-', '-') != 0;
  text.remove_prefix(true_minus.size());
  return true;
}

[[gnu::flatten]] std::optional<NumberText> scan_number(std::string_view text, NumberSyntax syntax) {
  constexpr std::size_t exponent_digits_in_file = 4;
  const bool in_file = syntax == NumberSyntax::file;
  // Filled in place: copying it out would take as long as the scan.
  std::optional<NumberText> number(std::in_place);
  if (in_file) {
    number->sign = take_minus(text) ? '-' : take_either(text, '+', '+');
  } else {
    number->sign = take_either(text, '-', '-');
  }
  number->magnitude = text;
  number->whole = take_digits(text);
  number->mark = take_either(text, '.', in_file ? ',' : '.');
  if (number->mark != 0) number->fraction = take_digits(text);
  bool is_valid = !number->fraction.empty() || (!number->whole.empty() && (number->mark == 0 || !in_file));
  if (take_either(text, 'e', 'E') != 0) {
    const int sign = take_either(text, '-', '+') == '-' ? -1 : 1;
    const auto digits = take_digits(text);
    is_valid = is_valid && !digits.empty() && (!in_file || digits.size() <= exponent_digits_in_file);
    number->has_exponent = true;
    number->exponent = sign * exponent_of(digits);
  }
  if (!is_valid || !text.empty()) number.reset();
  return number;
}

Significand::Significand(const NumberText& number) : head(number.whole), tail(number.fraction) {
  while (tail.ends_with('0')) tail.remove_suffix(1);
  power = number.exponent - std::ssize(tail);
  for (; tail.empty() && head.ends_with('0'); ++power) head.remove_suffix(1);
  while (head.starts_with('0')) head.remove_prefix(1);
  while (head.empty() && tail.starts_with('0')) tail.remove_prefix(1);
}

template <typename Float>
std::optional<Float> to_float(const NumberText& number) {
  std::string with_point;
  std::string_view text = number.magnitude;
  if (number.mark == ',') {
    with_point = text;
    with_point[number.whole.size()] = '.';
    text = with_point;
  }
  Float value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc{}) return std::nullopt;
  return number.sign == '-' ? -value : value;
}

template std::optional<float> to_float(const NumberText&);
template std::optional<double> to_float(const NumberText&);

bool survives_double(const NumberText& number) {
  using Limits = std::numeric_limits<double>;
  if (!number.has_exponent && number.whole.size() + number.fraction.size() <= Limits::digits10) return true;
  const Significand given(number);
  if (given.digits() > Limits::max_digits10) return false;
  const bool is_normal = std::abs(given.power) < Limits::max_exponent10 - Limits::max_digits10;
  if (given.digits() <= Limits::digits10 && is_normal) return true;

  const auto value = to_float<double>(number);
  if (!value) return false;
  std::array<char, 32> buffer;
  const auto print = [&](std::chars_format format) {
    const auto [end, error] = std::to_chars(buffer.begin(), buffer.end(), std::abs(*value), format);
    return error == std::errc{} ? std::string_view(buffer.data(), end) : std::string_view();
  };
  // The usual case: the text was printed from a double. A long integer would be printed in full, and prove nothing.
  if (number.mark == '.' && !number.has_exponent && print(std::chars_format::fixed) == number.magnitude) return true;
  return Significand(*scan_number(print(std::chars_format::scientific))).value<std::uint64_t>() ==
         given.value<std::uint64_t>();
}

[[gnu::flatten]] std::optional<Int128> to_scaled(const NumberText& number, int scale, int digits) {
  const Significand given(number);
  if (given.digits() == 0) return 0;
  const auto zeros = given.power + scale;
  if (zeros < 0 || given.digits() + zeros > digits) return std::nullopt;
  auto value = given.value<Int128>();
  for (std::int64_t i = 0; i < zeros; ++i) value *= 10;
  return number.sign == '-' ? -value : value;
}

void append_wide_integer(std::string& out, Int128 magnitude, std::size_t width) {
  constexpr std::uint64_t low_part = 10'000'000'000'000'000'000U;
  constexpr std::size_t low_digits = 19;
  append_integer(out, magnitude / low_part, std::max(width, low_digits) - low_digits);
  append_integer(out, magnitude % low_part, low_digits);
}

void append_scaled(std::string& out, Int128 unscaled, int scale) {
  append_integer(out, unscaled, scale + 1);
  if (scale > 0) out.insert(out.end() - scale, '.');
}

template <typename Float>
void append_float(std::string& out, Float number) {
  if (std::isnan(number)) {
    out += "NaN";
    return;
  }
  std::array<char, 32> buffer;
  const std::string_view text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  out += text;
  if (std::isfinite(number) && !text.contains('.') && !text.contains('e')) out += ".0";
}

template void append_float(std::string&, float);
template void append_float(std::string&, double);

}  // namespace tablecast
