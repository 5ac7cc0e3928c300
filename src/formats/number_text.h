// Numbers and truth values as files spell them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tablecast::connect {

// [sign] digits [mark digits] [e exponent]. The views point into the scanned text.
struct NumberText {
  char sign = 0;
  char mark = 0;  // '.', ',' or none.
  bool has_exponent = false;
  int exponent = 0;
  std::string_view whole;
  std::string_view fraction;
  std::string_view magnitude;  // All but the sign.

  // 007 and +1 are codes: as numbers they would lose a character.
  bool is_code() const { return sign == '+' || (whole.size() > 1 && whole.front() == '0'); }
  // 1,234 and 1.234 may each be a thousand and more.
  bool may_be_grouped() const {
    return fraction.size() == 3 && !whole.empty() && whole.size() <= 3 && whole != "0" && !has_exponent;
  }
};

std::optional<NumberText> scan_number(std::string_view text);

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

// The nearest float or double. Nothing if it is out of range.
template <typename Float>
std::optional<Float> to_float(const NumberText& number);

// Whether the nearest double prints as the same number.
bool survives_double(const NumberText& number);

// The number times 10^scale. Nothing if that is not whole, or has over `digits` digits, at most 38.
std::optional<__int128> to_scaled(const NumberText& number, int scale, int digits);

std::optional<double> scan_non_finite(std::string_view text);
std::optional<bool> scan_boolean(std::string_view text);

}  // namespace tablecast::connect
