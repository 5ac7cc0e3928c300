// Matches text against a SQL pattern with % and _.
#pragma once

#include <bitset>
#include <map>
#include <string_view>

namespace tablecast::dataset::filter {

// The pattern of `like` or `ilike`. It follows every way of matching at once, a bit for each, so it reads a text once
// whatever the pattern is.
class Pattern {
 public:
  // Throws `invalid` or `too_large`.
  Pattern(std::string_view text, char32_t escape, bool ignores_case);

  bool matches(std::string_view text) const;

 private:
  static constexpr std::size_t most_characters = 255;  // LIMIT
  using Places = std::bitset<most_characters + 1>;     // Bit n: the pattern's first n characters have been matched.

  char32_t folded(char32_t character) const;

  bool ignores_case_;
  std::size_t length_ = 0;
  std::map<char32_t, Places> before_character_;
  Places before_any_;  // `_`
  Places at_run_;      // `%`
};

}  // namespace tablecast::dataset::filter
