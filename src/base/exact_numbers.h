// Numbers in users' JSON, which are never rounded unasked. A *long* number is one that would change if it were stored
// as a double. Until its use is known it is carried as its text, in a binary Json value, which no JSON text can
// produce.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace tablecast {

// `text` is in JSON's syntax.
Json exact_number(std::string_view text);
bool is_long_number(const Json& value);
// Long, and not just a double printed with all its 17 digits, as C and SQLite print them.
bool is_beyond_double(std::string_view text);
// The nearest double. Throws `invalid` for a number that is beyond one.
Json double_unless_beyond(std::string_view text);
// A number of any kind, in JSON's syntax.
std::string number_text(const Json& number);

// Throws `invalid` if there is a long number anywhere in `value`.
void refuse_long_numbers(const Json& value);

// Every digit of a number in JSON's syntax, with no exponent.
std::string plain_decimal(const std::string& text);
// Throws `invalid` for a whole number that is neither a double's own value nor the short form in which programs print
// one.
double nearest_double(const std::string& text);

}  // namespace tablecast
