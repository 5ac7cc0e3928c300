#include "dataset/filter/number.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace tablecast::dataset::filter {
namespace {

using connect::sql::Int128;

constexpr int widest_exponent = 400;  // LIMIT
constexpr Int128 least_of_38_digits = Int128{10'000'000'000'000'000'000U} * 1'000'000'000'000'000'000;

bool has_room_for_a_digit(Int128 digits) { return digits < least_of_38_digits && digits > -least_of_38_digits; }

}  // namespace

std::optional<Number> Number::parse(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  std::int64_t exponent = 0;
  if (const auto mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const auto power = text.substr(mark + 1);
    const auto written = parse_integer(power.starts_with('+') ? power.substr(1) : power);
    if (!written || *written < -widest_exponent || *written > widest_exponent) return std::nullopt;
    exponent = *written;
    text = text.substr(0, mark);
  }

  Int128 digits = 0;
  int trailing_zeros = 0;
  bool is_past_point = false;
  for (const char character : text) {
    if (character == '.' && !is_past_point) {
      is_past_point = true;
      continue;
    }
    if (character < '0' || character > '9') return std::nullopt;
    if (is_past_point) --exponent;
    ++trailing_zeros;
    if (character == '0') continue;
    for (; trailing_zeros > 0; --trailing_zeros) {
      if (!has_room_for_a_digit(digits)) return std::nullopt;
      digits *= 10;
    }
    digits += character - '0';
  }
  exponent = digits == 0 ? 0 : exponent + trailing_zeros;
  if (std::abs(exponent) > widest_exponent) return std::nullopt;
  return Number{is_negative ? -digits : digits, static_cast<int>(exponent)};
}

std::optional<Number> Number::of(double real) {
  if (!std::isfinite(real)) return std::nullopt;
  std::array<char, 32> buffer;
  return parse({buffer.data(), std::to_chars(buffer.begin(), buffer.end(), real, std::chars_format::scientific).ptr});
}

std::optional<Int128> Number::unscaled(int scale) const {
  auto result = digits;
  for (int shift = exponent + scale; shift != 0 && result != 0; shift += shift > 0 ? -1 : 1) {
    if (shift > 0 ? !has_room_for_a_digit(result) : result % 10 != 0) return std::nullopt;
    result = shift > 0 ? result * 10 : result / 10;
  }
  return result;
}

std::weak_ordering Number::operator<=>(const Number& other) const {
  if (exponent < other.exponent) return 0 <=> (other <=> *this);
  const auto aligned = unscaled(-other.exponent);
  return aligned ? *aligned <=> other.digits : digits <=> 0;  // What has too many digits is further from zero.
}

}  // namespace tablecast::dataset::filter
