#include "formats/number_text.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "base/format.h"
#include "base/text.h"

namespace tablecast::formats {
namespace {

constexpr auto unit_signs = std::to_array<std::string_view>({"$", "€", "£", "¥", "₹", "%"});

}  // namespace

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

std::optional<double> scan_non_finite(std::string_view text) {
  if (text == "NaN" || text == "nan") return std::numeric_limits<double>::quiet_NaN();
  const double sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  if (text == "inf" || text == "Inf" || text == "Infinity") return sign * std::numeric_limits<double>::infinity();
  return std::nullopt;
}

std::optional<bool> scan_boolean(std::string_view text) {
  if (text == "true" || text == "TRUE" || text == "True") return true;
  if (text == "false" || text == "FALSE" || text == "False") return false;
  return std::nullopt;
}

}  // namespace tablecast::formats
