// How rows get into DuckDB: the table function tablecast_input(n), which streams a query's nth input from the store.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "sql/duckdb_api.h"
#include "sql/sql_input.h"

namespace tablecast::sql::duckdb {

// One per database, which it must outlive.
class Feed {
 public:
  void install(Connection connection);

  // Only while no query runs. An input may be scanned any number of times, also at once.
  void offer(Connection connection, std::vector<SqlInput> inputs);
  // A SELECT of one of those.
  static std::string select(std::size_t input);

  // Throws what reading an input threw, if anything. DuckDB itself carries only the text.
  void rethrow() const;

 private:
  static void bind(BindInfo info);
  static void start_scan(InitInfo info);
  static void continue_scan(FunctionInfo info, Chunk output);
  std::string keep_current_error();

  Connection connection_ = nullptr;
  std::vector<SqlInput> inputs_;
  std::optional<Error> error_;
};

}  // namespace tablecast::sql::duckdb
