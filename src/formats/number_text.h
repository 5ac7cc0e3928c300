// What files hold besides the plain numbers of base/decimal.h: amounts such as "$1,234.50", NaN, and truth values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/decimal.h"

namespace tablecast::formats {

// `text` without the separators between its thousands, if it has some and all are in their places. They may be spaces,
// apostrophes, or whichever of point and comma is not the decimal `mark`.
std::optional<std::string> without_groups(std::string_view text, char mark);

// A number as a report may show it: with groups, brackets or a last minus, and a currency or percent sign.
struct Amount {
  double value = 0;
  int decimals = 0;
};
std::optional<Amount> scan_amount(std::string_view text, char mark);
bool has_unit_sign(std::string_view text);

std::optional<double> scan_non_finite(std::string_view text);
std::optional<bool> scan_boolean(std::string_view text);

}  // namespace tablecast::formats
