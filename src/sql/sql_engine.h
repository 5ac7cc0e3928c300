// Users' SQL. Two walls hold a query to its inputs: sql_syntax.h refuses whatever else it names, and the database
// that runs it (duckdb_pool.h) holds nothing else and can open nothing else.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "sql/sql_input.h"
#include "sql/sql_settings.h"
#include "sql/sql_syntax.h"
#include "sql/sql_watchdog.h"
#include "store/parquet/batch.h"

namespace tablecast::sql {

namespace duckdb {
class Pool;
}

// Thread-safe. DuckDB is loaded by the first query.
class SqlEngine {
 public:
  SqlEngine(const SqlSettings& settings, const Path& scratch);
  ~SqlEngine();

  const SqlSettings& settings() const { return settings_; }
  std::size_t open_queries() const;

  // Throws `invalid` or `too_large`, naming the line.
  SqlQuery parse(std::string text, std::string origin);

 private:
  friend class SqlRows;

  SqlSettings settings_;
  std::unique_ptr<duckdb::Pool> pool_;
};

// A running query, which computes only a little ahead of its reader. Destroying it stops the query.
// Its errors name the query's origin and, where DuckDB knows it, the line.
class SqlRows {
 public:
  // `inputs` has one entry for each of the query's tables.
  SqlRows(SqlEngine& engine, const SqlQuery& query, std::vector<SqlInput> inputs, SqlControl control);
  ~SqlRows();

  const Schema& schema() const;
  // In the canonical types of the schema. Null at the end.
  store::Batch next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::sql
