// Splits a filter's text into words, numbers, quoted text and symbols, for the parser.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tablecast::dataset::filter {

struct Token {
  enum class Kind { word, quoted_name, text, number, symbol, end };

  Kind kind = Kind::end;
  std::string text;       // Without its quotes.
  std::size_t place = 0;  // In characters, from 1.
};

// The last one is an `end`.
std::vector<Token> split_tokens(std::string_view filter);

[[noreturn]] void refuse_at(std::size_t place, std::string_view cause, Code code = Code::invalid);

}  // namespace tablecast::dataset::filter
