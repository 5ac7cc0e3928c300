// Checks that a name holds only the characters allowed in it.
#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

namespace tablecast {

// Whether `text` is one or more letters, digits and characters of `punctuation`.
inline bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.contains(static_cast<char>(c));
  });
}

}  // namespace tablecast
