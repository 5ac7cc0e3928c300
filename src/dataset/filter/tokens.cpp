#include "dataset/filter/tokens.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/unicode.h"

namespace tablecast::dataset::filter {
namespace {

// A symbol comes before any that it starts with.
constexpr auto symbols =
    std::to_array<std::string_view>({"==", "!=", "<>", "<=", ">=", "&&", "||", "=", "<", ">", "!",
                                     "+",  "-",  "*",  "/",  "%",  "(",  ")",  "[", "]", ",", "."});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Lexer {
 public:
  explicit Lexer(std::string_view filter) : rest_(filter) {}

  Token next() {
    take(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const auto place = place_;
    if (rest_.empty()) return {Token::Kind::end, "", place};
    const char first = rest_.front();
    if (first == '\'' || first == '"') return {Token::Kind::text, take_quoted(), place};
    if (first == '`') return {Token::Kind::quoted_name, take_quoted(), place};
    if (is_digit(first) || (first == '.' && rest_.size() > 1 && is_digit(rest_[1]))) {
      return {Token::Kind::number, take(number_length()), place};
    }
    if (is_in_word(first)) {
      return {Token::Kind::word, take(std::ranges::find_if_not(rest_, is_in_word) - rest_.begin()), place};
    }
    for (const auto symbol : symbols) {
      if (rest_.starts_with(symbol)) return {Token::Kind::symbol, take(symbol.size()), place};
    }
    auto after = rest_;
    take_character(after);
    refuse_at(place, formatted("'{}' means nothing here. Text goes in straight quotes, as in 'ready'",
                               rest_.substr(0, rest_.size() - after.size())));
  }

 private:
  std::string take(std::size_t bytes) {
    std::string taken(rest_.substr(0, bytes));
    rest_.remove_prefix(bytes);
    place_ += std::ranges::count_if(taken, [](char byte) { return (byte & 0xC0) != 0x80; });
    return taken;
  }

  std::string take_quoted() {
    const auto place = place_;
    const char quote = take(1).front();
    for (std::string text;; text += take(1)) {
      const auto end = rest_.find(quote);
      if (end == std::string_view::npos) {
        refuse_at(place, formatted("This {} is never closed. To put one inside quotes, write it twice", quote));
      }
      text += take(end);
      take(1);
      if (!rest_.starts_with(quote)) return text;
    }
  }

  // Takes in whatever clings to a number, so that "12px" is refused as a whole.
  std::size_t number_length() const {
    std::size_t length = 1;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      const bool is_exponent_sign = (c == '-' || c == '+') && (rest_[length - 1] == 'e' || rest_[length - 1] == 'E');
      if (!is_in_word(c) && c != '.' && !is_exponent_sign) break;
    }
    return length;
  }

  std::string_view rest_;
  std::size_t place_ = 1;
};

}  // namespace

std::vector<Token> split_tokens(std::string_view filter) {
  if (filter.size() > limits::filter_bytes)
    fail(Code::too_large, "A filter has at most {} bytes", limits::filter_bytes);
  if (!is_utf8(filter) || filter.contains('\0')) fail(Code::invalid, "A filter must be UTF-8 text, without U+0000");
  Lexer lexer(filter);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().kind != Token::Kind::end) tokens.push_back(lexer.next());
  return tokens;
}

void refuse_at(std::size_t place, std::string_view cause, Code code) {
  fail(code, "In the filter, at character {}: {}", place, cause);
}

}  // namespace tablecast::dataset::filter
