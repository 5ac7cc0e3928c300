#include "base/unicode.h"

#include <array>
#include <bit>
#include <charconv>

namespace tablecast {
namespace {

// The least character that takes each number of bytes.
constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};

bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
char32_t paired(char32_t high, char32_t low) { return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00); }

void append_utf8(std::string& text, char32_t character) {
  int length = 4;
  while (character < least_of_length.at(length)) --length;
  const unsigned marker = length == 1 ? 0 : 0xFF00U >> length;
  text += static_cast<char>(marker | character >> (6 * (length - 1)));
  for (int rest = length - 2; rest >= 0; --rest) text += static_cast<char>(0x80 | (character >> (6 * rest) & 0x3F));
}

std::string from_utf16(std::string_view bytes, std::endian order) {
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return order == std::endian::big ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const bool is_pair = is_high_surrogate(unit(at)) && is_low_surrogate(unit(at + 2));
    append_utf8(text, is_pair ? paired(unit(at), unit(at + 2)) : unit(at));
    if (is_pair) at += 2;
  }
  return text;
}

constexpr std::size_t escape_length = 6;

// The value of the \uXXXX that `text` starts with, or 0.
char32_t escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= escape_length && text.starts_with("\\u")) {
    std::from_chars(text.begin() + 2, text.begin() + escape_length, unit, 16);
  }
  return unit;
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  text.remove_prefix(1);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || text.size() < length - 1) return std::nullopt;
  char32_t character = lead & (0x7FU >> length);
  for (const char byte : text.substr(0, length - 1)) {
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    character = character << 6 | (byte & 0x3F);
  }
  if (character < least_of_length.at(length) || character > 0x10FFFF) return std::nullopt;
  if (is_high_surrogate(character) || is_low_surrogate(character)) return std::nullopt;
  text.remove_prefix(length - 1);
  return character;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string decode_text_file(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), std::endian::little);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), std::endian::big);
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {  // UTF-16 with no mark, starting in ASCII.
    return from_utf16(bytes, bytes[0] == '\0' ? std::endian::big : std::endian::little);
  }
  return std::string(bytes);
}

std::string join_escaped_surrogates(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    const char32_t high = escaped_unit(json);
    const char32_t low = is_high_surrogate(high) ? escaped_unit(json.substr(escape_length)) : 0;
    if (is_low_surrogate(low)) {
      append_utf8(text, paired(high, low));
      json.remove_prefix(2 * escape_length);
    } else {
      const auto kept = json.substr(0, json.front() == '\\' ? 2 : 1);
      text += kept;
      json.remove_prefix(kept.size());
    }
  }
  return text;
}

}  // namespace tablecast
