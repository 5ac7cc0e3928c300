// A value as another kind of value, only where nothing is lost.
//
// None takes a null. Each throws `invalid` with a clause, such as "it is not a whole number", that the caller completes
// with the value and its place. A float counts as the shortest decimal that reads back as it, so 0.1 fits
// DECIMAL(3,1); but a double takes a float bit for bit. A wall-clock time counts as UTC.
#pragma once

#include <optional>
#include <string_view>

#include "value/number_text.h"
#include "value/value.h"

namespace tablecast {

bool to_boolean(const Value& value);
Int128 to_integer(const Value& value, Int128 lowest, Int128 highest, Arena& arena);
float to_float(const Value& value, Arena& arena);
double to_double(const Value& value, Arena& arena);
Decimal to_decimal(const Value& value, Arena& arena);
// Refuses a value that DECIMAL(precision, scale) would round or overflow.
Digits to_digits(const Value& value, int precision, int scale, Arena& arena);
std::string_view to_text(const Value& value, Arena& arena);
std::string_view to_bytes(const Value& value);
Date to_date(const Value& value);
Ticks to_moment(const Value& value);
Ticks to_time_of_day(const Value& value);
Ticks to_duration(const Value& value);

}  // namespace tablecast
