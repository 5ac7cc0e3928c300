// Applies a frame of changes to a table.
//
// The rows are bulk-loaded into a temporary table, where the database picks the last for each key: so memory stays
// flat, and keys compare as the table's own index compares them. Plain DELETE, UPDATE and INSERT follow. MySQL's upsert
// is not used, as it would overwrite a row that clashes on any other unique index.
#pragma once

#include "connect/sql/session.h"
#include "connect/sql/target_rows.h"

namespace tablecast::connect::sql {

// Inside a transaction. `empty_table` is called if an op asks for that. Returns the rows inserted, less those deleted
// by key.
std::int64_t merge_rows(SqlSession& database, const TableName& table, const ColumnMap& map, TargetRows& rows,
                        const std::function<void()>& empty_table);

}  // namespace tablecast::connect::sql
