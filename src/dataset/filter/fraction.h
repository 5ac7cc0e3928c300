#pragma once

#include <compare>
#include <memory>
#include <optional>

#include "dataset/filter/number.h"

struct bignum_st;

namespace tablecast::dataset::filter {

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
