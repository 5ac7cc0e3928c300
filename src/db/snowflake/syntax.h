// How names and text are quoted in Snowflake's SQL.
#pragma once

#include <string>
#include <string_view>

namespace tablecast::db::snowflake {

// As Snowflake keeps it: in upper case if it could be written without quotes, and otherwise as it is.
std::string folded(std::string_view name);
// Exactly this name. Throws `invalid` for one that Snowflake cannot hold.
std::string quoted_name(std::string_view name);
std::string text_literal(std::string_view text);

}  // namespace tablecast::db::snowflake
