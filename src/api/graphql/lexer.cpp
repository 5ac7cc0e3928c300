#include "api/graphql/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::api::graphql {
namespace {

constexpr std::size_t name_characters = 255;  // LIMIT
constexpr std::string_view block_quote = R"(""")";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_high_surrogate(char32_t code) { return code >= 0xD800 && code < 0xDC00; }
bool is_low_surrogate(char32_t code) { return code >= 0xDC00 && code < 0xE000; }

// Without the lines' common indentation, and the blank lines at either end.
std::string block_value(std::string_view raw) {
  const std::string text = replace_all(replace_all(raw, "\r\n", "\n"), "\r", "\n");
  const auto lines = split(text, "\n");
  std::size_t common = std::string::npos;
  std::size_t first = lines.size();
  std::size_t end = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto indent = lines[i].find_first_not_of(" \t");
    if (indent == std::string::npos) continue;
    if (i > 0) common = std::min(common, indent);
    first = std::min(first, i);
    end = i + 1;
  }
  std::string value;
  for (std::size_t i = first; i < end; ++i) {
    if (i > first) value += '\n';
    value += lines[i].substr(i == 0 ? 0 : std::min(common, lines[i].size()));
  }
  return value;
}

}  // namespace

Token Lexer::next() {
  skip_ignored();
  const Position start = place_;
  if (rest_.empty()) return {Token::Kind::end, start};
  if (skip("...")) return {Token::Kind::punctuator, start, "..."};
  if (std::string_view("!$&():=@[]{|}").contains(peek())) {
    return {Token::Kind::punctuator, start, std::string(advance(1))};
  }
  if (starts_name(peek())) return name();
  if (is_digit(peek()) || peek() == '-') return number();
  if (skip(block_quote)) return {Token::Kind::string, start, block_string()};
  if (skip("\"")) return {Token::Kind::string, start, string()};
  unexpected(peek() == '\'' ? "a string in double quotes" : "a name, a value or punctuation");
}

std::string_view Lexer::advance(std::size_t bytes) {
  const auto passed = rest_.substr(0, bytes);
  for (const char c : passed) {
    rest_.remove_prefix(1);
    if (c == '\n' || (c == '\r' && peek() != '\n')) {
      place_ = {place_.line + 1, 1};
    } else if ((c & 0xC0) != 0x80) {
      ++place_.column;
    }
  }
  return passed;
}

bool Lexer::skip(std::string_view text) { return rest_.starts_with(text) && !advance(text.size()).empty(); }

void Lexer::skip_ignored() {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  do {
    advance(rest_.find_first_not_of(" \t\r\n,"));
  } while (skip(byte_order_mark) || (peek() == '#' && !advance(rest_.find_first_of("\r\n")).empty()));
}

void Lexer::skip_digits() {
  if (!is_digit(peek())) unexpected("a digit");
  while (is_digit(peek())) advance(1);
}

Token Lexer::name() {
  const Position start = place_;
  const auto* end = std::ranges::find_if(rest_, [](char c) { return !starts_name(c) && !is_digit(c); });
  const auto text = advance(end - rest_.begin());
  if (text.size() > name_characters) reject_as_too_large(start, "A name may have {} characters", name_characters);
  return {Token::Kind::name, start, std::string(text)};
}

Token Lexer::number() {
  Token token{Token::Kind::integer, place_};
  const auto before = rest_;
  skip("-");
  if (!skip("0")) skip_digits();
  if (skip(".")) {
    token.kind = Token::Kind::fraction;
    skip_digits();
  }
  if (skip("e") || skip("E")) {
    token.kind = Token::Kind::fraction;
    if (!skip("+")) skip("-");
    skip_digits();
  }
  if (is_digit(peek()) || starts_name(peek()) || peek() == '.') unexpected("the end of the number");
  token.text = before.substr(0, before.size() - rest_.size());
  return token;
}

std::string Lexer::string() {
  std::string value;
  while (true) {
    value += advance(rest_.find_first_of("\"\\\r\n"));
    if (skip("\"")) return value;
    if (peek() != '\\') unexpected("the end of the string");
    value += to_utf8(escaped_character());
  }
}

std::string Lexer::block_string() {
  std::string raw;
  while (!skip(block_quote)) {
    if (rest_.empty()) unexpected("the end of the string");
    raw += skip(R"(\""")") ? block_quote : advance(1);
  }
  return block_value(raw);
}

char32_t Lexer::escaped_character() {
  const Position start = place_;
  advance(1);
  if (const auto simple = std::string_view(R"("\/bfnrt)").find(peek()); simple != std::string::npos) {
    advance(1);
    return U"\"\\/\b\f\n\r\t"[simple];
  }
  if (!skip("u")) unexpected(R"(one of " \ / b f n r t u after a backslash)");
  char32_t code = 0;
  if (skip("{")) {
    code = hexadecimal(rest_.find('}'));
    advance(1);
  } else {
    code = hexadecimal(4);
    if (is_high_surrogate(code) && skip("\\u")) {
      const char32_t low = hexadecimal(4);
      if (is_low_surrogate(low)) code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
  }
  if (code > 0x10FFFF || is_high_surrogate(code) || is_low_surrogate(code)) {
    reject(start, "Syntax error: this escape is not a Unicode character");
  }
  return code;
}

char32_t Lexer::hexadecimal(std::size_t digits) {
  const auto text = rest_.substr(0, digits);
  std::uint32_t code = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), code, 16);
  if (error != std::errc() || end != text.end() || text.size() != digits) {
    reject(place_, "Syntax error: expected the hexadecimal digits of a character");
  }
  advance(digits);
  return code;
}

void Lexer::unexpected(std::string_view wanted) const {
  if (rest_.empty()) reject(place_, "Syntax error: expected {}, but the document ends", wanted);
  auto rest = rest_;
  const auto code = static_cast<std::uint32_t>(take_character(rest).value_or(0));
  const bool is_visible = code > ' ' && code <= '~';
  reject(place_, "Syntax error: expected {}, not {}", wanted,
         is_visible ? formatted("'{}'", peek()) : formatted("U+{:04X}", code));
}

}  // namespace tablecast::api::graphql
