// Values as one UTF-8 text: each is "-" for a null, "<size>:<text>", or "<size>=<base64>".
// Snowflake writes a double as "<size>*<whole number>p<power of two>".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "value/value.h"

namespace tablecast::dataset {

std::string packed(connect::sql::Row row);
// Gives Null, Bytes, such a double, and for all else Text, which loaded_value() reads back exactly. Throws `invalid`.
std::vector<connect::sql::Value> unpacked(std::string_view text, connect::sql::Arena& arena);

}  // namespace tablecast::dataset
