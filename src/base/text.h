// Small operations on text: splitting, joining and trimming it, and wording for messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablecast {

// Keeps empty pieces. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);  // ASCII letters only.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// The whole of `text` as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

// "1 table", "2 tables"
std::string counted(std::int64_t count, std::string_view noun);

// ". Did you mean '<nearest>'?" when a candidate is close to `mistyped`, else "". For the end of an error message.
std::string suggestion(std::string_view mistyped, const std::vector<std::string>& candidates);

}  // namespace tablecast
