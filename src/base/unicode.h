#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

// Removes the first character of `text`, which must not be empty. Bad UTF-8 gives nothing, and loses one byte.
std::optional<char32_t> take_character(std::string_view& text);
bool is_utf8(std::string_view text);

// A text file's content without its byte order mark. UTF-16 becomes UTF-8; other bytes stay as they are.
std::string decode_text_file(std::string_view bytes);

// Replaces JSON's escaped surrogate pairs, which YAML lacks, with the characters that they stand for.
std::string join_escaped_surrogates(std::string_view json);

}  // namespace tablecast
