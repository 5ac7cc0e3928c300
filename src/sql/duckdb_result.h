// How rows get out of DuckDB: as Arrow, checked for each value that its export would change without a word.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/schema.h"
#include "sql/duckdb_api.h"
#include "store/parquet/batch.h"

namespace tablecast::sql::duckdb {

struct ResultOptions {
  bool renames_repeats = false;   // The second column `id` becomes `id_1`, where it would be refused.
  std::vector<int> whole_digits;  // If given, the least that each decimal column has before its point.
};

// Of each column of `select`, without running it. Zero for one that is no decimal, and nothing if DuckDB refuses it.
std::vector<int> whole_digits_of(Connection connection, const std::string& select);

class ResultReader {
 public:
  // Starts `select`. Throws Refusal, as does next(), or `invalid`, naming the column that the store cannot hold.
  ResultReader(Connection connection, const std::string& select, const ResultOptions& options);

  const Schema& schema() const { return schema_; }
  // In the canonical types of the schema. Null at the end.
  store::Batch next();

 private:
  void describe(const ResultOptions& options);

  Owned<Statement> statement_{api().destroy_prepare};
  Owned<Result> result_{api().destroy_result};
  Owned<ArrowOptions> options_{api().destroy_arrow_options};
  std::shared_ptr<arrow::Schema> exported_;
  Schema schema_;
  std::int64_t rows_ = 0;
  bool has_ended_ = false;
};

}  // namespace tablecast::sql::duckdb
