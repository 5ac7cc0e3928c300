// A worker's DuckDB: an empty database that holds nothing but the running query's tables, can open nothing else but to
// spill, and has its settings locked. It is not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/main/prepared_statement.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/worker/decimals.h"
#include "sql/worker/inputs.h"
#include "sql/worker/plans.h"
#include "sql/worker/result.h"

namespace tablecast::sql {

// The schema that holds a query's unqualified tables. No collection can have this name.
constexpr const char* own_collection = "own collection";

// A plan that has not been optimized yet.
struct BoundQuery {
  Plan plan;
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<std::string> names;
  duckdb::idx_t next_table = 0;  // For the bindings of new operators.
};

class Database {
 public:
  // `folder` is for what it spills.
  Database(const SqlSettings& settings, const Path& folder);
  ~Database();

  // Fills in what the text says. Throws `invalid` or `too_large`, naming the line.
  void parse(SqlQuery& query);

 private:
  friend class Evaluation;
  struct PlanEditor;

  const SqlSettings settings_;
  const ScratchFolder scratch_;
  diff::RowFinder finder_;
  DecimalRoom decimal_room_;
  const duckdb::shared_ptr<Inputs> inputs_;
  const duckdb::shared_ptr<PlanEditor> editor_;
  duckdb::DuckDB duckdb_;
};

// One query with its inputs, on a connection of its own. All that it creates is rolled back at its end.
class Evaluation {
 public:
  // `inputs` has one entry for each of the query's tables.
  Evaluation(Database& database, const SqlQuery& query, std::vector<SqlInput> inputs);
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation();

  // Runs the query as it is written. `take` is given the result while that is being computed.
  void run(const std::function<void(ResultReader&)>& take);

  // These are for running it in parts.
  const SqlQuery& query() const { return query_; }
  const SqlSettings& settings() const { return database_.settings_; }
  const ResultOptions& options() const { return options_; }
  Inputs& inputs() const { return *database_.inputs_; }
  duckdb::ClientContext& context() const { return *connection_.context; }
  BoundQuery bind(duckdb::SQLStatement& statement);
  // It reads the inputs through the feed, as they are each time that it is executed.
  duckdb::unique_ptr<duckdb::PreparedStatement> prepare(BoundQuery query);
  // It reads the inputs as they are now, in whichever way is quickest.
  duckdb::unique_ptr<duckdb::PreparedStatement> prepare_whole(BoundQuery query, bool may_use_threads);
  ResultReader execute(duckdb::PreparedStatement& statement, const ResultOptions& options);
  ResultReader select(const std::string& own_statement);

  // For the exception being handled, which may be only DuckDB's echo of the cause. It names the query and the line.
  static Error explain_error(Database& database, const SqlQuery& query);

 private:
  // Starts a transaction with a view for each name that the query uses, so that its text runs as written.
  void begin();
  void use_threads(std::int64_t count);
  duckdb::unique_ptr<duckdb::PreparedStatement> prepare(BoundQuery& query, const std::function<void()>& set_up);
  // Picks the reader of each input, and the number of threads.
  void tune(duckdb::LogicalOperator& plan, bool may_use_threads);
  duckdb::unique_ptr<duckdb::QueryResult> start(bool may_use_threads);

  Database& database_;
  const SqlQuery& query_;
  duckdb::Connection connection_;
  ResultOptions options_;
};

}  // namespace tablecast::sql
