#include "dataset/filter/pattern.h"

#include <utf8proc.h>

#include "base/error.h"
#include "base/unicode.h"

namespace tablecast::dataset::filter {
namespace {

char32_t take(std::string_view& text) { return take_character(text).value_or(U'\uFFFD'); }

}  // namespace

Pattern::Pattern(std::string_view text, char32_t escape, bool ignores_case) : ignores_case_(ignores_case) {
  while (!text.empty()) {
    auto character = take(text);
    const bool is_escaped = character == escape;
    if (is_escaped) {
      if (text.empty()) fail(Code::invalid, "The pattern ends with its escape character. Write that twice to match it");
      character = take(text);
    }
    if (character == U'%' && !is_escaped) {
      at_run_.set(length_);
      continue;
    }
    if (length_ == most_characters) fail(Code::too_large, "A pattern has at most {} characters", most_characters);
    (character == U'_' && !is_escaped ? before_any_ : before_character_[folded(character)]).set(length_++);
  }
}

char32_t Pattern::folded(char32_t character) const {
  if (!ignores_case_) return character;
  // By way of the capital, which the two small sigmas share.
  return utf8proc_tolower(utf8proc_toupper(static_cast<utf8proc_int32_t>(character)));
}

bool Pattern::matches(std::string_view text) const {
  Places reached(1);
  while (!text.empty() && reached.any()) {
    if (reached[length_] && at_run_[length_]) return true;
    const auto found = before_character_.find(folded(take(text)));
    const auto moving = found == before_character_.end() ? before_any_ : before_any_ | found->second;
    reached = (reached & moving) << 1 | (reached & at_run_);
  }
  return reached[length_];
}

}  // namespace tablecast::dataset::filter
