#pragma once

#include <span>
#include <string>

#include "db/postgres/client.h"
#include "db/session.h"

namespace tablecast::connect::postgres {

// One COPY into `target`, which is "table (columns)". It is binary unless a column is an array, a composite, or of a
// type that only the server can read.
void copy_in(Client& client, const std::string& target, std::span<const sql::SqlColumn> columns,
             const sql::RowFeed& feed);

}  // namespace tablecast::connect::postgres
