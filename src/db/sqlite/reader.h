#pragma once

#include "db/session.h"
#include "db/sqlite/database.h"

namespace tablecast::connect::sqlite {

// Runs the query twice if only the values can tell a column's type, so call it inside a transaction.
void read_query(const Database& database, const sql::BoundQuery& query, sql::RowSink& sink);

}  // namespace tablecast::connect::sqlite
