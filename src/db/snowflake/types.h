// Snowflake's column types. Values are sent as text, which no loader rounds or reinterprets, and cast in SQL.
#pragma once

#include <optional>
#include <string>

#include "db/snowflake/client.h"

namespace tablecast::connect::snowflake {

// Nothing if there is no such table. `table` is quoted.
std::optional<sql::TableInfo> describe_table(Client& client, const std::string& table);

sql::SqlColumn column_to_create(const std::string& name, const sql::SqlType& ideal);

// An expression of the type, from one that gives a value's text as sql::append_text writes it.
std::string from_text(const std::string& text, const sql::SqlType& type);

}  // namespace tablecast::connect::snowflake
