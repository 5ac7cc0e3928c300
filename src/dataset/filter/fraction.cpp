#include "dataset/filter/fraction.h"

#include <cstdlib>
#include <new>
#include <utility>

#include <openssl/bn.h>

namespace tablecast::dataset::filter {
namespace {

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

Whole whole(connect::sql::Int128 number = 0) {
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

}  // namespace tablecast::dataset::filter
