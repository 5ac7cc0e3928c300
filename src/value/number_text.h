// Numbers as plain decimal digits, the one form in which integers, decimals and floats can be compared exactly.
#pragma once

#include <optional>
#include <string_view>

#include "value/value.h"

namespace tablecast {

// A number without its leading and trailing zeros. Zero has no digits and no sign.
struct Digits {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;

  // Of "-12.50". Nothing for any other form, including "007" and "1e3", which may be codes.
  static std::optional<Digits> parse(std::string_view text);
  // The number times ten to the power of `scale`. That must be whole, and have at most 38 digits.
  Int128 unscaled(int scale) const;

  bool operator==(const Digits&) const = default;
};

}  // namespace tablecast
