#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "api/graphql/fault.h"

namespace tablecast::api::graphql {

struct Token {
  enum class Kind { end, punctuator, name, integer, fraction, string };

  Kind kind = Kind::end;
  Position place;
  std::string text;  // Of a string, its value.
};

class Lexer {
 public:
  // `text` is UTF-8, and must outlive this.
  explicit Lexer(std::string_view text) : rest_(text) {}

  // Throws a Fault.
  Token next();

 private:
  char peek() const { return rest_.empty() ? '\0' : rest_.front(); }
  std::string_view advance(std::size_t bytes);
  bool skip(std::string_view text);
  void skip_ignored();
  void skip_digits();
  Token name();
  Token number();
  std::string string();
  std::string block_string();
  char32_t escaped_character();
  char32_t hexadecimal(std::size_t digits);
  [[noreturn]] void unexpected(std::string_view wanted) const;

  std::string_view rest_;
  Position place_;
};

}  // namespace tablecast::api::graphql
