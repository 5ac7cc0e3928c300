// Loads rows into Snowflake through its SQL API alone.
#pragma once

#include <string>

#include "db/snowflake/client.h"

namespace tablecast::db::snowflake {

// Adds rows to a table with no file and no stage: a megabyte at a time, as one bound JSON text. `table` is quoted, and
// the rows are beside `columns`.
void insert_bound_rows(Client& client, const std::string& table, std::span<const SqlColumn> columns,
                       const RowFeed& feed);

}  // namespace tablecast::db::snowflake
