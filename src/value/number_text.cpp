#include "value/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace tablecast::connect::sql {
namespace {

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

}  // namespace

void append_integer(std::string& out, Int128 number, std::size_t width) {
  if (number < 0) {
    out += '-';
    number = -number;
  }
  if (number > UINT64_MAX) {
    constexpr std::uint64_t low_part = 10'000'000'000'000'000'000U;
    constexpr std::size_t low_digits = 19;
    append_integer(out, number / low_part, std::max(width, low_digits) - low_digits);
    return append_integer(out, number % low_part, low_digits);
  }
  std::array<char, 20> buffer;
  const std::string_view digits(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), static_cast<std::uint64_t>(number)).ptr);
  if (digits.size() < width) out.append(width - digits.size(), '0');
  out += digits;
}

void append_scaled(std::string& out, Int128 unscaled, int scale) {
  append_integer(out, unscaled, scale + 1);
  if (scale > 0) out.insert(out.end() - scale, '.');
}

std::optional<Digits> Digits::parse(std::string_view text) {
  Digits digits{.negative = text.starts_with('-')};
  if (digits.negative) text.remove_prefix(1);
  const auto point = text.find('.');
  digits.whole = text.substr(0, point);
  if (!is_digits(digits.whole) || (digits.whole.size() > 1 && digits.whole[0] == '0')) return std::nullopt;
  if (digits.whole[0] == '0') digits.whole = {};
  if (point != std::string_view::npos) {
    const auto fraction = text.substr(point + 1);
    if (!is_digits(fraction)) return std::nullopt;
    digits.fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  }
  if (digits.whole.empty() && digits.fraction.empty()) digits.negative = false;
  return digits;
}

Int128 Digits::unscaled(int scale) const {
  Int128 number = 0;
  for (const auto part : {whole, fraction}) {
    for (const char digit : part) number = number * 10 + (digit - '0');
  }
  for (auto place = std::ssize(fraction); place < scale; ++place) number *= 10;
  return negative ? -number : number;
}

}  // namespace tablecast::connect::sql
