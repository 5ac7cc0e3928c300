#include "connectors/database/named_query.h"

#include <cctype>
#include <cmath>

#include <nlohmann/json.hpp>

#include "value/convert.h"
#include "value/number_text.h"

namespace tablecast::connect::database {
namespace {

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }
bool starts_word(char c) { return is_in_word(c) && (c < '0' || c > '9'); }

// Each function measures the token at the start of `rest`.
class Lexer {
 public:
  explicit Lexer(const db::QuerySyntax& syntax) : syntax_(syntax) {}

  // Zero if it is not a comment or white space.
  std::size_t blank(std::string_view rest) const {
    if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) return 1;
    if (rest.starts_with("/*")) return block_comment(rest);
    const bool dashes = rest.starts_with("--") && (!syntax_.dashes_need_space || rest.size() == 2 || rest[2] <= ' ');
    if (dashes || (syntax_.hash_comments && rest[0] == '#')) return std::min(rest.find('\n'), rest.size());
    return 0;
  }

  std::size_t token(std::string_view rest) const {
    if (rest[0] == '\'' || rest[0] == '"') return quote(rest, rest[0], syntax_.backslash_escapes);
    if (rest[0] == '`' && syntax_.backtick_quotes) return quote(rest, '`', false);
    if (rest[0] == '[' && syntax_.bracket_quotes) return quote(rest, ']', false);
    if (rest.starts_with("::")) return 2;
    if (syntax_.escape_strings && (rest.starts_with("E'") || rest.starts_with("e'"))) {
      return 1 + quote(rest.substr(1), '\'', true);
    }
    if (rest[0] == '$' && syntax_.dollar_quotes) return dollar_quote(rest);
    return std::max<std::size_t>(word(rest, "$"), 1);
  }

  static std::size_t word(std::string_view rest, std::string_view also = "") {
    std::size_t size = 0;
    while (size < rest.size() && (is_in_word(rest[size]) || also.contains(rest[size]))) ++size;
    return size;
  }

 private:
  static std::size_t quote(std::string_view rest, char closing, bool backslash_escapes) {
    for (std::size_t at = 1; at < rest.size(); ++at) {
      if (rest[at] == closing && !rest.substr(at + 1).starts_with(closing)) return at + 1;
      if (rest[at] == closing || (rest[at] == '\\' && backslash_escapes)) ++at;
    }
    fail(Code::invalid, "A {} is not closed", rest[0]);
  }

  static std::size_t dollar_quote(std::string_view rest) {
    const auto tag = rest.substr(0, word(rest.substr(1)) + 2);
    if (tag.size() < 2 || !tag.ends_with('$')) return 1;
    const auto end = rest.find(tag, tag.size());
    if (end == std::string_view::npos) fail(Code::invalid, "A {} is not closed", tag);
    return end + tag.size();
  }

  std::size_t block_comment(std::string_view rest) const {
    int depth = 1;
    for (std::size_t at = 2; at < rest.size(); ++at) {
      if (rest.substr(at).starts_with("*/")) {
        ++at;
        if (--depth == 0) return at + 1;
      } else if (syntax_.nested_comments && rest.substr(at).starts_with("/*")) {
        ++at;
        ++depth;
      }
    }
    fail(Code::invalid, "A /* is not closed");
  }

  db::QuerySyntax syntax_;
};

// Python writes some decimals with an exponent.
std::string_view without_exponent(const std::string& text, Arena& arena) {
  constexpr int largest_exponent = 1'000;
  const auto mark = text.find_first_of("Ee");
  auto& plain = arena.new_text().assign(text, 0, mark);
  if (mark == std::string::npos) return plain;
  const bool negative = std::erase(plain, '-') > 0;
  const auto exponent = std::clamp<long>(std::strtol(text.c_str() + mark + 1, nullptr, 10), INT32_MIN, INT32_MAX);
  if (std::abs(exponent) > largest_exponent) fail(Code::invalid, "its exponent is too large");
  const auto point = std::int64_t(std::min(plain.find('.'), plain.size())) + exponent;
  std::erase(plain, '.');
  if (point <= 0) {
    plain.insert(0, "0." + std::string(-point, '0'));
  } else if (point < std::ssize(plain)) {
    plain.insert(point, 1, '.');
  } else {
    plain = plain == "0" ? plain : plain + std::string(point - std::ssize(plain), '0');
  }
  return negative ? plain.insert(0, 1, '-') : plain;
}

}  // namespace

NamedQuery NamedQuery::parse(std::string_view text, const db::QuerySyntax& syntax) {
  if (text.contains('\0')) fail(Code::invalid, "A query cannot hold the character U+0000");
  const Lexer lexer(syntax);
  NamedQuery query{.pieces = {""}};
  bool begun = false;
  bool ended = false;
  for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
    const auto rest = text.substr(at);
    size = lexer.blank(rest);
    if (size == 0 && rest[0] == ';') {
      ended = true;
      size = 1;
    } else if (size == 0) {
      if (ended) fail(Code::invalid, "A query must be one statement");
      begun = true;
      // After a word, a colon belongs to a slice such as a[1:n].
      if (rest[0] == ':' && rest.size() > 1 && starts_word(rest[1]) && (at == 0 || !is_in_word(text[at - 1]))) {
        size = 1 + Lexer::word(rest.substr(1));
        query.names.emplace_back(rest.substr(1, size - 1));
        query.pieces.emplace_back();
        continue;
      }
      size = lexer.token(rest);
    }
    if (!ended) query.pieces.back() += rest.substr(0, size);
  }
  if (!begun) fail(Code::invalid, "The query is empty");
  return query;
}

db::BoundQuery NamedQuery::bind(const std::function<Value(const std::string&)>& value_of) const {
  db::BoundQuery bound{.pieces = {pieces.front()}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto value = value_of(names[i]);
    // A database may not find a type for the null parameter in `:since IS NULL`.
    if (value.is_null()) {
      bound.pieces.back() += "NULL" + pieces[i + 1];
    } else {
      bound.values.push_back(value);
      bound.pieces.push_back(pieces[i + 1]);
    }
  }
  return bound;
}

Value attribute_value(const Json& json, Arena& arena) {
  if (json.is_null()) return Null{};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return Integer{json.get<std::uint64_t>()};
  if (json.is_number_integer()) return Integer{json.get<std::int64_t>()};
  if (json.is_number_float()) return json.get<double>();
  if (json.is_string()) return Text{arena.new_text() = json.get<std::string>()};
  if (json.is_object() && json.size() == 1 && json.front().is_string()) {
    const auto& tag = json.begin().key();
    const auto& text = arena.new_text() = json.front().get<std::string>();
    if (tag == "$int" || tag == "$decimal") return to_decimal(Text{without_exponent(text, arena)}, arena);
    if (tag == "$float") return std::strtod(text.c_str(), nullptr);
    if (tag == "$date") return to_date(Text{text});
    if (tag == "$datetime") return Moment{to_moment(Text{text}), text.find_first_of("+-Z", 10) != std::string::npos};
  }
  fail(Code::invalid, "it is not text, a number, a boolean, a date, a datetime or None");
}

}  // namespace tablecast::connect::database
