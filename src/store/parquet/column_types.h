// The closed list of column types, and the one Arrow type that stands for each.
//
// Those canonical types are the obvious ones, with 64-bit offsets as in Polars: large_utf8, large_binary, large_list,
// decimal128, date32 and time64[us]. Every batch that the store hands out has them.
#pragma once

#include <cstdint>

#include "model/schema.h"
#include "store/parquet/batch.h"

namespace tablecast::store {

// The schema that can hold `schema`'s values exactly. Dictionaries become their values, maps lists of key and value,
// UUIDs and JSON text, and fixed offsets UTC. Throws `invalid`, naming the column, for a type that has no such form.
Schema logical_schema(const arrow::Schema& schema);

std::shared_ptr<arrow::DataType> arrow_type(const ColumnType& type);
std::shared_ptr<arrow::Schema> arrow_schema(const Schema& schema);

// Whether some values of `type` are refused, so that checking a file means reading it.
bool has_refused_values(const ColumnType& type);

// `batch` in the canonical types of `schema`, column by column; free for a column that already has its type.
// Throws `invalid`, naming column and row, for a value that would change here or in Polars or DuckDB.
// `rows_before` counts the frame's rows before this batch.
Batch conform(const arrow::RecordBatch& batch, const Schema& schema, std::int64_t rows_before);

}  // namespace tablecast::store
