#include "base/exact_numbers.h"

#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/decimal.h"
#include "base/error.h"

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

std::optional<NumberText> scan(std::string_view text) { return scan_number(text, NumberSyntax::program); }

[[noreturn]] void refuse(std::string_view text) {
  constexpr std::size_t shown = 60;
  fail(Code::invalid, "The number {}{} cannot be held exactly here", text.substr(0, shown),
       text.size() > shown ? "..." : "");
}

}  // namespace

Json exact_number(std::string_view text) {
  if (const auto whole = read_as<std::int64_t>(text)) return *whole;
  if (const auto whole = read_as<std::uint64_t>(text)) return *whole;
  if (const auto number = scan(text); number && survives_double(*number)) return *to_float<double>(*number);
  return Json::binary({text.begin(), text.end()});
}

bool is_long_number(const Json& value) { return value.is_binary(); }

bool is_beyond_double(std::string_view text) {
  if (!is_long_number(exact_number(text))) return false;
  const auto number = scan(text);
  return !number || number->is_integer() || !to_float<double>(*number) ||
         Significand(*number).digits() > std::numeric_limits<double>::max_digits10;
}

Json double_unless_beyond(std::string_view text) {
  if (is_beyond_double(text)) refuse(text);
  Json exact = exact_number(text);
  return is_long_number(exact) ? Json(*read_as<double>(text)) : exact;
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
  const auto number = scan(text);
  if (!number) refuse(text);
  const Significand given(*number);
  auto digits = given.text();
  const auto point = given.digits() + given.power;  // How many digits stand before it.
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
  const auto number = scan(text);
  const auto nearest = number.and_then(to_float<double>);
  if (!nearest) refuse(text);
  if (number->is_integer() && text != formatted("{:.0f}", *nearest) && !survives_double(*number)) refuse(text);
  return *nearest;
}

}  // namespace tablecast
