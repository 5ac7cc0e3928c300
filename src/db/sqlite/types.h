// SQLite's column types. It enforces no declared type, and takes from each only an affinity, by which it rewrites some
// values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "db/sql_type.h"

namespace tablecast::db::sqlite {

// What a column declared so can be given.
SqlType parse_type(std::string_view declared, bool in_strict_table);
std::string spell_type(const SqlType& ideal);

// What a column declared so is read as. Nothing if its values must decide.
std::optional<ColumnType> frame_type(std::string_view declared);

}  // namespace tablecast::db::sqlite
