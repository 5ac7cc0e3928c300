// Any text as one token of DuckDB's SQL.
#pragma once

#include <string>
#include <string_view>

namespace tablecast::sql {

std::string quote_name(std::string_view name);
std::string quote_text(std::string_view text);

}  // namespace tablecast::sql
