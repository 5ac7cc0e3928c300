// Numbers on their way in, which are never rounded unasked. A *long* number is one that a double would give back as
// another. It is carried as its text, in a kind of Json that no JSON text can make, until its property is known.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "dataset/object_schema.h"

namespace tablecast::api {

// `text` is in JSON's syntax.
Json exact_number(std::string_view text);
bool is_long_number(const Json& value);
// A number of any kind, in JSON's syntax.
std::string number_text(const Json& number);

// Throws `invalid` if there is a long number anywhere in `value`.
void refuse_long_numbers(const Json& value);

// Leaves no long number in an object's `data`. A decimal property gets every digit, as a string, and a `number`
// property the double nearest to a fraction. Anywhere else it throws `invalid`, naming the property.
void settle_numbers(Json& data, const dataset::ObjectSchema& schema);

}  // namespace tablecast::api
