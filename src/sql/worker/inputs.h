// The tables of the query that a worker is running, and the two ways in which their rows get into DuckDB.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include <duckdb/function/table_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "base/mutex.h"
#include "diff/row_finder.h"
#include "sql/protocol.h"

namespace tablecast::sql {

struct Input : SqlInput {
  std::optional<std::vector<store::Batch>> batches;  // If set, its rows, in place of its parts.

  std::int64_t rows() const;
};

// One for each database. It changes only while no query runs.
class Inputs : public duckdb::TableFunctionInfo {
 public:
  Inputs(diff::RowFinder& given_finder, diff::Workspace given_workspace)
      : finder(given_finder), workspace(std::move(given_workspace)) {}

  // DuckDB carries only an error's text. This keeps the first that `work` throws whole, for rethrow().
  template <typename Work>
  decltype(auto) keeping_error(const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      const Lock lock(mutex_);
      if (!error_) error_ = error;
      throw;
    }
  }
  void forget_error() {
    const Lock lock(mutex_);
    error_.reset();
  }
  void rethrow() {
    const Lock lock(mutex_);
    if (const auto error = std::exchange(error_, std::nullopt)) throw Error(*error);
  }

  diff::RowFinder& finder;
  const diff::Workspace workspace;
  std::deque<Input> tables;

 private:
  Mutex mutex_;
  std::optional<Error> error_ GUARDED_BY(mutex_);
};

// The feed, in feed.cpp, is the table function tablecast_input(n). It passes on what the store's own reader gives, so
// it is exact for every type and quick to start. But it reads every row, on one thread.

void add_feed(duckdb::ExtensionLoader& loader, const duckdb::shared_ptr<Inputs>& inputs);
std::string select_from_feed(std::size_t input);
// Which input an operator reads through the feed, if it does.
std::optional<std::size_t> input_fed_to(const duckdb::LogicalOperator& plan);
// A scan of all an input's columns, whose bindings have `table_index`.
duckdb::unique_ptr<duckdb::LogicalGet> scan_feed(duckdb::ClientContext& context, std::size_t input,
                                                 duckdb::idx_t table_index);
// Points a scan at another input with the same columns.
void feed_from(duckdb::LogicalGet& scan, std::size_t input);
// The types that the feed gives.
duckdb::vector<duckdb::LogicalType> duckdb_types(duckdb::ClientContext& context, const Schema& schema);

// DuckDB's own Parquet reader, in parquet_scan.cpp, works on all threads, and skips what a filter rules out. It is told
// the columns, so it takes none from the first file or from a folder's name. It sees only the files of the inputs,
// under names made from their checksums, so what it caches cannot go stale.

void add_parquet_scan(duckdb::ExtensionLoader& loader, const duckdb::shared_ptr<Inputs>& inputs);
// The one folder, which is on no disk, that DuckDB must be allowed to read.
constexpr std::string_view input_folder = "/tablecast-input/";
// It would read a duration as an integer, for one, and round a value that another version has in another type.
bool is_read_exactly_by_duckdb(const Input& input, const Column& column);
// Turns a scan of the feed into one of the input's files.
void scan_files_instead(duckdb::ClientContext& context, duckdb::LogicalGet& feed);

}  // namespace tablecast::sql
