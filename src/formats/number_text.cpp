#include "formats/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>

#include "base/format.h"
#include "base/text.h"

namespace tablecast::connect {
namespace {

constexpr auto unit_signs = std::to_array<std::string_view>({"$", "€", "£", "¥", "₹", "%"});

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits(text.begin(), text.begin() + count);
  text.remove_prefix(count);
  return digits;
}

char take_either(std::string_view& text, char one, char other) {
  if (text.empty() || (text.front() != one && text.front() != other)) return 0;
  const char taken = text.front();
  text.remove_prefix(1);
  return taken;
}

// Swedish and Norwegian programs write a true minus sign.
bool take_minus(std::string_view& text) {
  constexpr std::string_view true_minus = "\u2212";
  if (!text.starts_with(true_minus)) return take_either(text, '-', '-') != 0;
  text.remove_prefix(true_minus.size());
  return true;
}

// A number as the digits of `head` and `tail`, with no zero at either end, times 10^power.
struct Significand {
  explicit Significand(const NumberText& number) : head(number.whole), tail(number.fraction) {
    while (tail.ends_with('0')) tail.remove_suffix(1);
    power = number.exponent - std::ssize(tail);
    for (; tail.empty() && head.ends_with('0'); ++power) head.remove_suffix(1);
    while (head.starts_with('0')) head.remove_prefix(1);
    while (head.empty() && tail.starts_with('0')) tail.remove_prefix(1);
  }

  std::int64_t digits() const { return std::ssize(head) + std::ssize(tail); }

  template <typename Integer>
  Integer value() const {
    Integer sum = 0;
    for (const char digit : head) sum = sum * 10 + (digit - '0');
    for (const char digit : tail) sum = sum * 10 + (digit - '0');
    return sum;
  }

  std::string_view head;
  std::string_view tail;
  std::int64_t power = 0;
};

}  // namespace

std::optional<NumberText> scan_number(std::string_view text) {
  constexpr std::size_t exponent_digits = 4;
  // Filled in place: copying it out would take as long as the scan.
  std::optional<NumberText> number(std::in_place);
  number->sign = take_minus(text) ? '-' : take_either(text, '+', '+');
  number->magnitude = text;
  number->whole = take_digits(text);
  number->mark = take_either(text, '.', ',');
  if (number->mark != 0) number->fraction = take_digits(text);
  bool is_valid = !(number->mark != 0 ? number->fraction : number->whole).empty();
  if (take_either(text, 'e', 'E') != 0) {
    const int sign = take_either(text, '-', '+') == '-' ? -1 : 1;
    const auto digits = take_digits(text);
    is_valid = is_valid && !digits.empty() && digits.size() <= exponent_digits;
    number->has_exponent = true;
    if (is_valid) number->exponent = sign * static_cast<int>(*parse_integer(digits));
  }
  if (!is_valid || !text.empty()) number.reset();
  return number;
}

std::optional<std::string> without_groups(std::string_view text, char mark) {
  std::string plain = take_minus(text) ? "-" : "";
  const auto first = take_digits(text);
  if (first.empty() || first.size() > 3 || first.starts_with('0')) return std::nullopt;
  const auto separators =
      std::to_array<std::string_view>({mark == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F"});
  const auto* separator = std::ranges::find_if(separators, [&](std::string_view one) { return text.starts_with(one); });
  if (separator == separators.end()) return std::nullopt;
  plain += first;
  while (text.starts_with(*separator)) {
    text.remove_prefix(separator->size());
    const auto group = take_digits(text);
    if (group.size() != 3) return std::nullopt;
    plain += group;
  }
  if (!text.empty() && !text.starts_with(mark)) return std::nullopt;
  return plain += text;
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

std::optional<Amount> scan_amount(std::string_view text, char mark) {
  constexpr std::size_t longest = 64;
  std::string plain;
  auto number = scan_number(text);
  if (!number || (number->mark != 0 && number->mark != mark)) {
    if (text.size() > longest || text.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
    const bool is_bracketed = text.starts_with('(') && text.ends_with(')');
    const bool is_negative = is_bracketed || text.ends_with('-');
    if (is_bracketed) text.remove_prefix(1);
    if (is_negative) text.remove_suffix(1);
    plain = replace_all(text, "\u00A0", " ");
    for (const auto sign : unit_signs) plain = replace_all(plain, sign, "");
    plain = formatted("{}{}", is_negative ? "-" : "", trim(plain));
    plain = without_groups(plain, mark).value_or(plain);
    number = scan_number(plain);
    if (!number || (number->mark != 0 && number->mark != mark)) return std::nullopt;
  }
  return to_float<double>(*number).transform([&](double value) {
    return Amount{value, std::max(static_cast<int>(number->fraction.size()) - number->exponent, 0)};
  });
}

bool has_unit_sign(std::string_view text) {
  return std::ranges::any_of(unit_signs, [&](std::string_view sign) { return text.contains(sign); });
}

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

std::optional<__int128> to_scaled(const NumberText& number, int scale, int digits) {
  const Significand given(number);
  if (given.digits() == 0) return 0;
  const auto zeros = given.power + scale;
  if (zeros < 0 || given.digits() + zeros > digits) return std::nullopt;
  auto value = given.value<__int128>();
  for (std::int64_t i = 0; i < zeros; ++i) value *= 10;
  return number.sign == '-' ? -value : value;
}

std::optional<double> scan_non_finite(std::string_view text) {
  if (text == "NaN" || text == "nan") return std::numeric_limits<double>::quiet_NaN();
  const double sign = take_either(text, '-', '-') != 0 ? -1 : 1;
  if (text == "inf" || text == "Inf" || text == "Infinity") return sign * std::numeric_limits<double>::infinity();
  return std::nullopt;
}

std::optional<bool> scan_boolean(std::string_view text) {
  if (text == "true" || text == "TRUE" || text == "True") return true;
  if (text == "false" || text == "FALSE" || text == "False") return false;
  return std::nullopt;
}

}  // namespace tablecast::connect
