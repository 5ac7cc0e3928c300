#include "dataset/filter/number.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/decimal.h"

namespace tablecast::dataset::filter {
namespace {

constexpr int most_digits = 38;
constexpr int widest_exponent = 400;  // LIMIT
constexpr Int128 least_of_38_digits = Int128{10'000'000'000'000'000'000U} * 1'000'000'000'000'000'000;

bool has_room_for_a_digit(Int128 digits) { return digits < least_of_38_digits && digits > -least_of_38_digits; }

}  // namespace

std::optional<Number> Number::parse(std::string_view text) {
  const auto number = scan_number(text, NumberSyntax::program);
  if (!number || std::abs(number->exponent) > widest_exponent) return std::nullopt;
  const Significand given(*number);
  if (given.digits() == 0) return Number{};
  if (given.digits() > most_digits || std::abs(given.power) > widest_exponent) return std::nullopt;
  const auto digits = given.value<Int128>();
  return Number{number->sign == '-' ? -digits : digits, static_cast<int>(given.power)};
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
