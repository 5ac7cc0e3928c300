#include "dataset/filter/number.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <new>
#include <utility>

#include <openssl/bn.h>

#include "base/decimal.h"

namespace tablecast::dataset::filter {
namespace {

constexpr int most_digits = 38;
constexpr int widest_exponent = 400;  // LIMIT
constexpr Int128 least_of_38_digits = Int128{10'000'000'000'000'000'000U} * 1'000'000'000'000'000'000;

bool has_room_for_a_digit(Int128 digits) { return digits < least_of_38_digits && digits > -least_of_38_digits; }

using Whole = Fraction::Whole;

// With these arguments, OpenSSL fails only for lack of memory.
void check(bool has_succeeded) {
  if (!has_succeeded) throw std::bad_alloc();
}

BN_CTX* workspace() {
  thread_local const std::unique_ptr<BN_CTX, decltype(&BN_CTX_free)> context(BN_CTX_new(), BN_CTX_free);
  check(context != nullptr);
  return context.get();
}

Whole whole(Int128 number = 0) {
  Whole result(BN_new(), BN_free);
  check(result != nullptr);
  const auto size = number < 0 ? -number : number;
  check(BN_set_word(result.get(), static_cast<BN_ULONG>(size >> 64)) && BN_lshift(result.get(), result.get(), 64) &&
        BN_add_word(result.get(), static_cast<BN_ULONG>(size)));
  BN_set_negative(result.get(), number < 0);
  return result;
}

Whole product(const Whole& left, const Whole& right) {
  auto result = whole();
  check(BN_mul(result.get(), left.get(), right.get(), workspace()));
  return result;
}

}  // namespace

Fraction::Fraction(const Number& number) : numerator_(whole(number.digits)), denominator_(whole(1)) {
  const auto& scaled = number.exponent > 0 ? numerator_ : denominator_;
  for (int count = std::abs(number.exponent); count > 0; --count) check(BN_mul_word(scaled.get(), 10));
}

Fraction::Fraction(Whole numerator, Whole denominator)
    : numerator_(std::move(numerator)), denominator_(std::move(denominator)) {}

std::optional<Fraction> Fraction::apply(Arithmetic operation, const Fraction& other) const {
  auto common = product(denominator_, other.denominator_);
  if (operation == Arithmetic::multiply) return Fraction(product(numerator_, other.numerator_), std::move(common));

  auto left = product(numerator_, other.denominator_);
  auto right = product(other.numerator_, denominator_);
  auto result = whole();
  if (operation == Arithmetic::add) {
    check(BN_add(result.get(), left.get(), right.get()));
  } else if (operation == Arithmetic::subtract) {
    check(BN_sub(result.get(), left.get(), right.get()));
  } else if (BN_is_zero(right.get())) {
    return std::nullopt;
  } else if (operation == Arithmetic::remainder) {
    check(BN_div(nullptr, result.get(), left.get(), right.get(), workspace()));
  } else {
    BN_set_negative(left.get(), BN_is_negative(left.get()) != BN_is_negative(right.get()));
    BN_set_negative(right.get(), 0);
    return Fraction(std::move(left), std::move(right));
  }
  return Fraction(std::move(result), std::move(common));
}

std::weak_ordering Fraction::compare(const Fraction& other) const {
  return BN_cmp(product(numerator_, other.denominator_).get(), product(other.numerator_, denominator_).get()) <=> 0;
}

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
