// Snowflake's column types. Values are sent as text, which no loader rounds or reinterprets, and cast in SQL.
#pragma once

#include <optional>
#include <string>

#include "db/snowflake/client.h"

namespace tablecast::db::snowflake {

// Nothing if there is no such table. `table` is quoted.
std::optional<TableInfo> describe_table(Client& client, const std::string& table);

SqlColumn column_to_create(const std::string& name, const SqlType& ideal);

// An expression of the type, from one that gives a value's text as append_text writes it.
std::string from_text(const std::string& text, const SqlType& type);

}  // namespace tablecast::db::snowflake
