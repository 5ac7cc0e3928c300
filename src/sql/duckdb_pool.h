// Warm, empty DuckDB databases that can open no file but to spill, each lent to one query at a time.
//
// The other design is a new database per query, allowed to read that query's Parquet files. Opening one takes longer
// than a whole hop may, and DuckDB's own reader changes values: it casts differing files to the first one's types,
// takes columns from folder names, trusts a stale cache and reads durations as integers. Here the store does all
// reading, so there is one meaning of a version, and no path to guard. A database of its own gives each query its own
// memory limit.
//
// A query runs on its caller's thread alone. Its inputs are serial streams anyway, the same rows then give the same
// order and the same float sums, and DuckDB reports an error on another thread of a streaming query as "Interrupted".
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/mutex.h"
#include "sql/duckdb_api.h"
#include "sql/duckdb_feed.h"
#include "sql/sql_settings.h"

namespace tablecast::sql::duckdb {

// A message of DuckDB's own, as it gave it.
class Refusal : public Error {
 public:
  explicit Refusal(const char* message) : Error(Code::invalid, message != nullptr ? message : "DuckDB failed") {}
};

// Thread-safe. It opens nothing until a Lease needs it.
class Pool {
 public:
  // Each database spills to a folder of its own in `scratch`.
  Pool(const SqlSettings& settings, Path scratch);
  ~Pool();

  std::size_t leases() const;

 private:
  friend class Lease;
  struct Instance;

  std::unique_ptr<Instance> take();
  void give_back(std::unique_ptr<Instance> instance);  // Null for one that is broken.

  const SqlSettings settings_;
  const Path scratch_;
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<Instance>> idle_ GUARDED_BY(mutex_);
  std::size_t lent_ GUARDED_BY(mutex_) = 0;
};

// A new connection to a database that no one else uses. All that it creates is rolled back at its end.
class Lease {
 public:
  explicit Lease(Pool& pool);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  Connection connection() const { return connection_.get(); }
  Feed& feed();

  // For our own statements only. These throw Refusal.
  void execute(const std::string& sql) const;
  std::string text_of(const std::string& select) const;

 private:
  Pool& pool_;
  Owned<Connection> connection_;
  std::unique_ptr<Pool::Instance> instance_;
};

}  // namespace tablecast::sql::duckdb
