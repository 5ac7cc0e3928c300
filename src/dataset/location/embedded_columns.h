// The embedded location's columns. Their checks keep direct SQL from storing what could not be read back, and use only
// what every SQLite since 3.37 has, as they run in the writer's own process.
#pragma once

#include <string>
#include <string_view>

#include "dataset/location/object_table.h"

namespace tablecast::dataset {

constexpr std::string_view embedded_now = "strftime('%Y-%m-%d %H:%M:%f', 'now')";

connect::sql::SqlColumn embedded_column(const Property& field);
std::string embedded_column_clause(const ObjectTable& table, std::size_t field);

}  // namespace tablecast::dataset
