#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "api/graphql/document.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::api::graphql {
namespace {

struct Token {
  enum class Kind { end, punctuator, name, integer, fraction, string };

  Kind kind = Kind::end;
  Position place;
  std::string text;  // Of a string, its value.
};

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

class Lexer {
 public:
  // `text` is UTF-8, and must outlive this.
  explicit Lexer(std::string_view text) : rest_(text) {}

  // Throws a Fault.
  Token next() {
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

 private:
  char peek() const { return rest_.empty() ? '\0' : rest_.front(); }

  std::string_view advance(std::size_t bytes) {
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

  bool skip(std::string_view text) { return rest_.starts_with(text) && !advance(text.size()).empty(); }

  void skip_ignored() {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    do {
      advance(rest_.find_first_not_of(" \t\r\n,"));
    } while (skip(byte_order_mark) || (peek() == '#' && !advance(rest_.find_first_of("\r\n")).empty()));
  }

  void skip_digits() {
    if (!is_digit(peek())) unexpected("a digit");
    while (is_digit(peek())) advance(1);
  }

  Token name() {
    const Position start = place_;
    const auto* end = std::ranges::find_if(rest_, [](char c) { return !starts_name(c) && !is_digit(c); });
    const auto text = advance(end - rest_.begin());
    if (text.size() > name_characters) reject_as_too_large(start, "A name may have {} characters", name_characters);
    return {Token::Kind::name, start, std::string(text)};
  }

  Token number() {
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

  std::string string() {
    std::string value;
    while (true) {
      value += advance(rest_.find_first_of("\"\\\r\n"));
      if (skip("\"")) return value;
      if (peek() != '\\') unexpected("the end of the string");
      value += to_utf8(escaped_character());
    }
  }

  std::string block_string() {
    std::string raw;
    while (!skip(block_quote)) {
      if (rest_.empty()) unexpected("the end of the string");
      raw += skip(R"(\""")") ? block_quote : advance(1);
    }
    return block_value(raw);
  }

  char32_t escaped_character() {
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

  char32_t hexadecimal(std::size_t digits) {
    const auto text = rest_.substr(0, digits);
    std::uint32_t code = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), code, 16);
    if (error != std::errc() || end != text.end() || text.size() != digits) {
      reject(place_, "Syntax error: expected the hexadecimal digits of a character");
    }
    advance(digits);
    return code;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (rest_.empty()) reject(place_, "Syntax error: expected {}, but the document ends", wanted);
    auto rest = rest_;
    const auto code = static_cast<std::uint32_t>(take_character(rest).value_or(0));
    const bool is_visible = code > ' ' && code <= '~';
    reject(place_, "Syntax error: expected {}, not {}", wanted,
           is_visible ? formatted("'{}'", peek()) : formatted("U+{:04X}", code));
  }

  std::string_view rest_;
  Position place_;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  Document document() {
    Document document;
    do {
      if (at_word("fragment")) {
        document.fragments.push_back(fragment());
      } else {
        document.operations.push_back(operation());
      }
    } while (token_.kind != Token::Kind::end);
    std::ranges::stable_sort(document.fragments, {}, &Fragment::name);
    return document;
  }

 private:
  Token take() { return std::exchange(token_, lexer_.next()); }
  bool at(std::string_view punctuator) const {
    return token_.kind == Token::Kind::punctuator && token_.text == punctuator;
  }
  bool at_word(std::string_view word) const { return token_.kind == Token::Kind::name && token_.text == word; }
  bool skip(std::string_view punctuator) { return at(punctuator) && !take().text.empty(); }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (token_.kind == Token::Kind::end)
      reject(token_.place, "Syntax error: expected {}, but the document ends", wanted);
    reject(token_.place, "Syntax error: expected {}, not {}", wanted,
           token_.kind == Token::Kind::string ? "a string" : formatted("'{}'", token_.text));
  }

  void expect(std::string_view punctuator) {
    if (!skip(punctuator)) unexpected(formatted("'{}'", punctuator));
  }

  std::string name() {
    if (token_.kind != Token::Kind::name) unexpected("a name");
    return take().text;
  }

  void check_depth(int depth, int most, std::string_view what) const {
    if (depth > most) reject_as_too_large(token_.place, "{} may be nested {} levels deep", what, most);
  }

  Operation operation() {
    Operation operation{.place = token_.place, .kind = "query"};
    if (!at("{")) {
      if (!at_word("query") && !at_word("mutation") && !at_word("subscription"))
        unexpected("an operation or a fragment");
      operation.kind = name();
      if (token_.kind == Token::Kind::name) operation.name = name();
      if (skip("(")) {
        do operation.variables.push_back(variable());
        while (!skip(")"));
      }
      operation.directives = directives();
    }
    operation.selections = selections(1);
    return operation;
  }

  Fragment fragment() {
    Fragment fragment{.place = take().place};
    if (at_word("on")) unexpected("the fragment's name");
    fragment.name = name();
    if (!at_word("on")) unexpected("'on'");
    take();
    fragment.type = name();
    fragment.directives = directives();
    fragment.selections = selections(1);
    return fragment;
  }

  Variable variable() {
    Variable variable{.place = token_.place};
    expect("$");
    variable.name = name();
    expect(":");
    variable.type = type(0);
    allows_variables_ = false;
    variable.has_default = skip("=");
    if (variable.has_default) variable.default_value = literal(0);
    variable.directives = directives();
    allows_variables_ = true;
    return variable;
  }

  std::string type(int depth) {
    check_depth(depth, limits::graphql_depth, "A type");
    std::string text;
    if (skip("[")) {
      text = "[" + type(depth + 1) + "]";
      expect("]");
    } else {
      text = name();
    }
    return skip("!") ? text + "!" : text;
  }

  std::vector<Selection> selections(int depth) {
    check_depth(depth, limits::graphql_depth, "Selections");
    expect("{");
    std::vector<Selection> all;
    do all.push_back(at("...") ? spread(depth) : field(depth));
    while (!skip("}"));
    return all;
  }

  Selection field(int depth) {
    Selection field{.place = token_.place};
    field.key = name();
    field.name = skip(":") ? name() : field.key;
    field.arguments = arguments();
    field.directives = directives();
    if (at("{")) field.selections = selections(depth + 1);
    return field;
  }

  Selection spread(int depth) {
    Selection spread{.kind = Selection::Kind::inline_fragment, .place = take().place};
    if (at_word("on")) {
      take();
      spread.name = name();
    } else if (token_.kind == Token::Kind::name) {
      spread.kind = Selection::Kind::spread;
      spread.name = name();
    }
    spread.directives = directives();
    if (spread.kind == Selection::Kind::inline_fragment) spread.selections = selections(depth + 1);
    return spread;
  }

  std::vector<Directive> directives() {
    std::vector<Directive> all;
    while (at("@")) all.push_back({take().place, name(), arguments()});
    return all;
  }

  std::vector<Argument> arguments() {
    std::vector<Argument> all;
    if (!skip("(")) return all;
    do all.push_back(argument(0));
    while (!skip(")"));
    return all;
  }

  Argument argument(int depth) {
    Argument argument{token_.place, name()};
    expect(":");
    argument.value = literal(depth);
    return argument;
  }

  Literal literal(int depth) {
    using Kind = Literal::Kind;
    check_depth(depth, limits::json_depth, "A value");
    Literal value{.place = token_.place};
    if (skip("[")) {
      value.kind = Kind::list;
      while (!skip("]")) value.items.push_back(literal(depth + 1));
    } else if (skip("{")) {
      value.kind = Kind::object;
      while (!skip("}")) value.fields.push_back(argument(depth + 1));
    } else if (skip("$")) {
      if (!allows_variables_) reject(value.place, "Syntax error: a variable's definition cannot use a variable");
      value.kind = Kind::variable;
      value.text = name();
    } else {
      value.kind = kind_of_token();
      value.text = take().text;
    }
    return value;
  }

  Literal::Kind kind_of_token() const {
    switch (token_.kind) {
      case Token::Kind::integer: return Literal::Kind::integer;
      case Token::Kind::fraction: return Literal::Kind::fraction;
      case Token::Kind::string: return Literal::Kind::string;
      case Token::Kind::name: break;
      case Token::Kind::punctuator:
      case Token::Kind::end: unexpected("a value");
    }
    if (at_word("true") || at_word("false")) return Literal::Kind::boolean;
    return at_word("null") ? Literal::Kind::null : Literal::Kind::enumerated;
  }

  Lexer lexer_;
  Token token_;
  bool allows_variables_ = true;
};

}  // namespace

const Fragment* Document::fragment(std::string_view name) const {
  const auto found = std::ranges::lower_bound(fragments, name, {}, &Fragment::name);
  return found != fragments.end() && found->name == name ? &*found : nullptr;
}

Document parse_document(std::string_view text) {
  if (text.size() > limits::graphql_bytes) {
    reject_as_too_large({}, "A GraphQL document may hold {} KiB. Send large values as variables",
                        limits::graphql_bytes / 1024);
  }
  return Parser(text).document();
}

}  // namespace tablecast::api::graphql
