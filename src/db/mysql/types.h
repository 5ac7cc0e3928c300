// MySQL's column types: what an existing column can hold, and which type to give a new one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "db/sql_type.h"

namespace tablecast::db::mysql {

constexpr std::int64_t character_bytes = 4;  // The most that one takes.

// MySQL has no decimal without a scale, so this comment marks a column that may be altered even under "strict".
constexpr std::string_view open_scale_comment = "tablecast: the scale grows with the frame";

// From information_schema's COLUMN_TYPE, such as "decimal(10,2) unsigned".
SqlType parse_type(std::string_view column_type);
// In that same form, for one of `key_columns` columns of a key.
std::string spell_type(const SqlType& ideal, std::size_t key_columns);

bool is_bit_field(const SqlType& type);
inline bool is_string(const SqlColumn& column) {
  return column.type.family == Family::text || column.type.family == Family::binary;
}

}  // namespace tablecast::db::mysql
