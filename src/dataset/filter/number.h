// The numbers of the filter language. They are exact, so comparing and computing never round.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string_view>

#include "value/value.h"

struct bignum_st;

namespace tablecast::dataset::filter {

// `digits` times ten to the power of `exponent`. Integers, decimals and floats all take this form, so any two compare
// exactly. A float counts as the shortest decimal that reads back as it, which is how the APIs show it.
struct Number {
  Int128 digits = 0;  // At most 38.
  int exponent = 0;

  // Of "-12.50" or "1e3". Nothing for another form, more than 38 significant digits, or an exponent past a float's.
  static std::optional<Number> parse(std::string_view text);
  // Nothing for infinity and NaN.
  static std::optional<Number> of(double real);

  // The number times ten to the power of `scale`, if that is whole and has at most 38 digits.
  std::optional<Int128> unscaled(int scale) const;

  std::weak_ordering operator<=>(const Number& other) const;
  bool operator==(const Number& other) const { return std::is_eq(*this <=> other); }
};

enum class Arithmetic { add, subtract, multiply, divide, remainder };

// A ratio of integers of any size, so that arithmetic neither rounds nor overflows.
class Fraction {
 public:
  explicit Fraction(const Number& number);

  // Nothing for a division by zero. A remainder has the sign of this fraction.
  std::optional<Fraction> apply(Arithmetic operation, const Fraction& other) const;
  std::weak_ordering compare(const Fraction& other) const;

  using Whole = std::shared_ptr<bignum_st>;

 private:
  Fraction(Whole numerator, Whole denominator);

  Whole numerator_;
  Whole denominator_;  // Above zero.
};

}  // namespace tablecast::dataset::filter
