// Numbers as decimal text: the one scanner, exact conversions of what it finds, and the one writer.
//
// A caller with a narrower rule, such as "no exponent", scans first and then looks at the parts. Scanning neither
// allocates nor throws, so it is fit for every cell of a file.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

using Int128 = __int128_t;

// Both are [sign] digits [mark digits] [e exponent], and both take ".5".
enum class NumberSyntax {
  file,     // The sign may be + or U+2212, and the mark a comma. An exponent has at most four digits.
  program,  // Only - and a point, which may come last. An exponent has any length.
};

// The parts of a number. The views point into the scanned text.
struct NumberText {
  char sign = 0;
  char mark = 0;  // '.', ',' or none.
  bool has_exponent = false;
  int exponent = 0;  // Held to a billion either way.
  std::string_view whole;
  std::string_view fraction;
  std::string_view magnitude;  // All but the sign.

  // 007 and +1 are codes: as numbers they would lose a character.
  bool is_code() const { return sign == '+' || (whole.size() > 1 && whole.front() == '0'); }
  // As JSON wants it: no code, and with digits on both sides of any mark.
  bool is_regular() const { return !is_code() && !whole.empty() && (mark == 0 || !fraction.empty()); }
  bool is_integer() const { return mark == 0 && !has_exponent; }
  // 1,234 and 1.234 may each be a thousand and more.
  bool may_be_grouped() const {
    return fraction.size() == 3 && !whole.empty() && whole.size() <= 3 && whole != "0" && !has_exponent;
  }
};

// Nothing unless the whole of `text` is a number.
std::optional<NumberText> scan_number(std::string_view text, NumberSyntax syntax = NumberSyntax::file);

// Each removes what it names from the front of `text`, if it is there.
inline std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits(text.begin(), text.begin() + count);
  text.remove_prefix(count);
  return digits;
}
bool take_minus(std::string_view& text);  // A hyphen or U+2212.

// A magnitude as the digits of `head` and `tail`, with no zero at either end, times 10^power. Zero has no digits.
struct Significand {
  explicit Significand(const NumberText& number);

  std::int64_t digits() const { return std::ssize(head) + std::ssize(tail); }
  std::string text() const { return std::string(head).append(tail); }

  // The digits must fit.
  template <typename Integer>
  Integer value() const {
    Integer sum = 0;
    for (const char digit : head) sum = sum * 10 + (digit - '0');
    for (const char digit : tail) sum = sum * 10 + (digit - '0');
    return sum;
  }

  std::string_view head;
  std::string_view tail;
  std::int64_t power = 0;
};

// The nearest float or double. Nothing if it is out of range.
template <typename Float>
std::optional<Float> to_float(const NumberText& number);

// Whether the nearest double prints as the same number.
bool survives_double(const NumberText& number);

// The number times 10^scale. Nothing if that is not whole, or has over `digits` digits, at most 38.
std::optional<Int128> to_scaled(const NumberText& number, int scale, int digits);

// The slow path of append_integer, for a magnitude past 64 bits.
void append_wide_integer(std::string& out, Int128 magnitude, std::size_t width);

// Pads with zeros to `width` digits.
inline void append_integer(std::string& out, Int128 number, std::size_t width = 0) {
  if (number < 0) {
    out += '-';
    number = -number;
  }
  if (number > UINT64_MAX) return append_wide_integer(out, number, width);
  std::array<char, 20> buffer;
  const std::string_view digits(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), static_cast<std::uint64_t>(number)).ptr);
  if (digits.size() < width) out.append(width - digits.size(), '0');
  out += digits;
}

// `unscaled` divided by 10^scale, with that many decimals.
void append_scaled(std::string& out, Int128 unscaled, int scale);

// The shortest text that reads back as the same float or double, or "NaN", "inf" or "-inf". A whole number keeps its
// ".0", so that it is not read back as an integer.
template <typename Float>
void append_float(std::string& out, Float number);

}  // namespace tablecast
