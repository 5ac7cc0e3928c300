#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "db/sql_type.h"

namespace tablecast::connect::mysql {

// From information_schema's COLUMN_TYPE, such as "decimal(10,2) unsigned".
sql::SqlType parse_type(std::string_view column_type);
// In that same form, for one of `key_columns` columns of a key.
std::string spell_type(const sql::SqlType& ideal, std::size_t key_columns);

bool is_bit_field(const sql::SqlType& type);

}  // namespace tablecast::connect::mysql
