#include "sql/duckdb_api.h"

#include <dlfcn.h>

#include "base/error.h"

namespace tablecast::sql::duckdb {
namespace {

void* load_library() {
  void* library = ::dlopen("libduckdb.so", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) fail(Code::internal, "SQL needs DuckDB, which cannot be loaded: {}", ::dlerror());
  return library;
}

}  // namespace

Symbol find(const char* name) {
  static void* const library = load_library();
  void* address = ::dlsym(library, formatted("duckdb_{}", name).c_str());
  if (address == nullptr) fail(Code::internal, "This DuckDB library lacks duckdb_{}. SQL needs version 1.5", name);
  return {address};
}

const Api& api() {
  static const Api functions;
  return functions;
}

void check(ErrorData error) {
  const Owned owned(api().destroy_error_data, error);
  if (error != nullptr) throw Error(Code::invalid, api().error_data_message(error));
}

}  // namespace tablecast::sql::duckdb
