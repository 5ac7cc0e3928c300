#include "value/number_text.h"

namespace tablecast {

std::optional<Digits> Digits::parse(std::string_view text) {
  const auto number = scan_number(text, NumberSyntax::program);
  if (!number || !number->is_regular() || number->has_exponent) return std::nullopt;
  Digits digits{.fraction = number->fraction.substr(0, number->fraction.find_last_not_of('0') + 1)};
  if (number->whole != "0") digits.whole = number->whole;
  digits.negative = number->sign == '-' && !(digits.whole.empty() && digits.fraction.empty());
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

}  // namespace tablecast
