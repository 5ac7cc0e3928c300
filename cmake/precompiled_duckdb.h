// For the SQL worker's files, in place of precompiled.h. A file still includes what it uses.

#include <memory>

// DuckDB is written for C++11. C++23 would compile this deleter before the header has defined its type.
namespace duckdb {
struct ActiveTimer;
}
template <>
struct std::default_delete<duckdb::ActiveTimer> {
  void operator()(duckdb::ActiveTimer* timer) const;
};

#include <duckdb.hpp>
#include <duckdb/main/profiling_utils.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>

inline void std::default_delete<duckdb::ActiveTimer>::operator()(duckdb::ActiveTimer* timer) const { delete timer; }
