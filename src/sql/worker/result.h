// How rows get out of DuckDB: as Arrow, checked for each value that its export would change without a word.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <duckdb/main/query_result.hpp>

#include "base/error.h"
#include "model/schema.h"
#include "store/parquet/batch.h"

namespace tablecast::sql {

// A message of DuckDB's own, as it gave it.
class Refusal : public Error {
 public:
  explicit Refusal(const duckdb::ErrorData& error) : Error(Code::invalid, error.Message()), type(error.Type()) {}

  duckdb::ExceptionType type;
};

struct ResultOptions {
  bool renames_repeats = false;   // The second column `id` becomes `id_1`, where it would be refused.
  std::vector<int> whole_digits;  // If given, the least that each decimal column has before its point.
};

// What a ResultReader would have for these columns.
Schema result_schema(duckdb::ClientContext& context, const duckdb::vector<duckdb::LogicalType>& types,
                     const duckdb::vector<std::string>& names, const ResultOptions& options);

class ResultReader {
 public:
  // Throws Refusal if the statement failed, as does next(), or `invalid`, naming a column that the store cannot hold.
  ResultReader(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::QueryResult> result,
               const ResultOptions& options);

  const Schema& schema() const { return schema_; }
  // In the canonical types of the schema. Null at the end.
  store::Batch next();

 private:
  duckdb::ClientContext& context_;
  duckdb::unique_ptr<duckdb::QueryResult> result_;  // Null after the end.
  std::shared_ptr<arrow::Schema> exported_;
  Schema schema_;
  std::int64_t rows_ = 0;
};

}  // namespace tablecast::sql
