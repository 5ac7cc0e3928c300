#include "base/exact_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_parser.h"
#include "base/text.h"

namespace tablecast {
namespace {

template <typename Number>
std::optional<Number> read_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string shortest_text(double number) {
  std::array<char, 32> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), number, std::chars_format::scientific).ptr};
}

// A magnitude as 0.digits times ten to the power `point`, with no zero at either end of the digits.
struct Digits {
  std::string digits;
  std::int64_t point = 0;
  bool operator==(const Digits&) const = default;
};

Digits digits_of(std::string_view text) {
  const auto e = std::min(text.find_first_of("eE"), text.size());
  const std::string exponent = replace_all(text.substr(std::min(e + 1, text.size())), "+", "");
  const std::string mantissa = replace_all(text.substr(0, e), "-", "");
  const std::string all = replace_all(mantissa, ".", "");
  const auto first = all.find_first_not_of('0');
  if (first == std::string::npos) return {};
  const auto whole = static_cast<std::int64_t>(std::min(mantissa.find('.'), mantissa.size()));
  return {
      all.substr(first, all.find_last_not_of('0') + 1 - first),
      whole - static_cast<std::int64_t>(first) + (exponent.empty() ? 0 : read_as<int>(exponent).value_or(INT32_MAX))};
}

bool is_short_form(std::string_view text, double number) { return digits_of(text) == digits_of(shortest_text(number)); }

[[noreturn]] void refuse(std::string_view text) {
  constexpr std::size_t shown = 60;
  fail(Code::invalid, "The number {}{} cannot be held exactly here", text.substr(0, shown),
       text.size() > shown ? "..." : "");
}

}  // namespace

Json exact_number(std::string_view text) {
  if (const auto whole = read_as<std::int64_t>(text)) return *whole;
  if (const auto whole = read_as<std::uint64_t>(text)) return *whole;
  const auto nearest = read_as<double>(text);
  if (nearest && is_short_form(text, *nearest)) return *nearest;
  return Json::binary({text.begin(), text.end()});
}

bool is_long_number(const Json& value) { return value.is_binary(); }

bool is_beyond_double(std::string_view text) {
  if (!is_long_number(exact_number(text))) return false;
  const bool is_whole = text.find_first_of(".eE") == std::string_view::npos;
  return is_whole || !read_as<double>(text) ||
         digits_of(text).digits.size() > std::numeric_limits<double>::max_digits10;
}

std::string number_text(const Json& number) {
  if (is_long_number(number)) return {number.get_binary().begin(), number.get_binary().end()};
  return number.is_number_float() ? shortest_text(number.get<double>()) : to_text(number);
}

void refuse_long_numbers(const Json& value) {
  if (is_long_number(value)) refuse(number_text(value));
  if (!value.is_structured()) return;
  for (const Json& item : value) refuse_long_numbers(item);
}

std::string plain_decimal(const std::string& text) {
  constexpr std::int64_t beyond_any_decimal = 100;
  auto [digits, point] = digits_of(text);
  if (digits.empty()) return "0";
  if (std::abs(point) > beyond_any_decimal) refuse(text);
  if (point <= 0) {
    digits = "0." + std::string(-point, '0') + digits;
  } else if (point < std::ssize(digits)) {
    digits.insert(point, ".");
  } else {
    digits.resize(point, '0');
  }
  return text.starts_with('-') ? "-" + digits : digits;
}

double nearest_double(const std::string& text) {
  const auto nearest = read_as<double>(text);
  if (!nearest) refuse(text);
  const bool is_whole = text.find_first_of(".eE") == std::string::npos;
  if (is_whole && text != formatted("{:.0f}", *nearest) && !is_short_form(text, *nearest)) refuse(text);
  return *nearest;
}

Json parse_exact_json(std::string_view text, bool refuses_repeated_keys) {
  const auto nearest = [](std::string_view number) -> Json {
    if (is_beyond_double(number)) refuse(number);
    const Json exact = exact_number(number);
    return is_long_number(exact) ? Json(*read_as<double>(number)) : exact;
  };
  return parse_json(text, {nearest, refuses_repeated_keys});
}

}  // namespace tablecast
