#include "db/snowflake/syntax.h"

#include <algorithm>
#include <cctype>

#include "base/characters.h"
#include "base/error.h"
#include "db/table_name.h"

namespace tablecast::db::snowflake {

std::string folded(std::string_view name) {
  std::string text(name);
  if (!is_made_of(name, "_$") || std::isdigit(name.front()) != 0 || name.front() == '$') return text;
  for (auto& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text;
}

std::string quoted_name(std::string_view name) {
  constexpr int most_characters = 255;
  if (name.contains('\0')) fail(Code::invalid, "A name cannot hold the character U+0000");
  if (std::ranges::count_if(name, [](char byte) { return (byte & 0xC0) != 0x80; }) > most_characters) {
    fail(Code::invalid, "The name '{}' is longer than Snowflake's {} characters", name, most_characters);
  }
  return enclosed(name, '"');
}

std::string text_literal(std::string_view text) {
  std::string literal = "'";
  for (const char byte : text) {
    if (byte == '\'' || byte == '\\') literal += byte;
    byte == '\0' ? literal += "\\x00" : literal += byte;
  }
  return literal + "'";
}

}  // namespace tablecast::db::snowflake
