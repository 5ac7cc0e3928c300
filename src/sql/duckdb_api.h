// The part of DuckDB's C API that we call, under its own names without the "duckdb_" prefix.
//
// The library is loaded on first use, so a server that runs no SQL never maps its 60 MB. Its package has no headers,
// so the declarations are here; DuckDB keeps this API's binary interface stable.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

struct ArrowArray;
struct ArrowSchema;

namespace tablecast::sql::duckdb {

using Index = std::uint64_t;
enum class State : int { success, error };

using Database = struct DatabaseHandle*;
using Config = struct ConfigHandle*;
using Connection = struct ConnectionHandle*;
using Statement = struct StatementHandle*;
using Chunk = struct ChunkHandle*;
using Vector = struct VectorHandle*;
using Type = struct TypeHandle*;
using Value = struct ValueHandle*;
using ErrorData = struct ErrorDataHandle*;
using ArrowOptions = struct ArrowOptionsHandle*;
using ConvertedSchema = struct ConvertedSchemaHandle*;
using TableFunction = struct TableFunctionHandle*;
using BindInfo = struct BindInfoHandle*;
using InitInfo = struct InitInfoHandle*;
using FunctionInfo = struct FunctionInfoHandle*;

struct Result {
  std::array<std::uint64_t, 6> opaque{};
};

// Only those that we tell apart. The ids up to `uuid` that are not named are plain numbers, text and times.
enum class TypeId : int {
  invalid = 0,
  ubigint = 9,
  timestamp = 12,
  date = 13,
  interval = 15,
  hugeint = 16,
  timestamp_s = 20,
  timestamp_ms = 21,
  timestamp_ns = 22,
  list = 24,
  structure = 25,
  map = 26,
  uuid = 27,
  timestamp_tz = 31,
  array = 33,
  null = 36,
  time_ns = 39,
};

struct Interval {
  std::int32_t months;
  std::int32_t days;
  std::int64_t microseconds;
};

struct ListEntry {
  Index offset;
  Index length;
};

struct Symbol {
  void* address;

  template <typename Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }
};

// Throws `internal` if the library or the function is missing.
Symbol find(const char* name);

struct Api {
  State (*create_config)(Config*) = find("create_config");
  State (*set_config)(Config, const char*, const char*) = find("set_config");
  void (*destroy_config)(Config*) = find("destroy_config");
  State (*open_ext)(const char*, Database*, Config, char**) = find("open_ext");
  void (*close)(Database*) = find("close");
  State (*connect)(Database, Connection*) = find("connect");
  void (*interrupt)(Connection) = find("interrupt");
  void (*disconnect)(Connection*) = find("disconnect");
  void (*free)(void*) = find("free");

  State (*query)(Connection, const char*, Result*) = find("query");
  State (*prepare)(Connection, const char*, Statement*) = find("prepare");
  const char* (*prepare_error)(Statement) = find("prepare_error");
  State (*execute_prepared_streaming)(Statement, Result*) = find("execute_prepared_streaming");
  Index (*prepared_statement_column_count)(Statement) = find("prepared_statement_column_count");
  Type (*prepared_statement_column_logical_type)(Statement, Index) = find("prepared_statement_column_logical_type");
  std::uint8_t (*decimal_width)(Type) = find("decimal_width");
  std::uint8_t (*decimal_scale)(Type) = find("decimal_scale");
  void (*destroy_prepare)(Statement*) = find("destroy_prepare");
  const char* (*result_error)(Result*) = find("result_error");
  Index (*column_count)(Result*) = find("column_count");
  const char* (*column_name)(Result*, Index) = find("column_name");
  Type (*column_logical_type)(Result*, Index) = find("column_logical_type");
  char* (*value_varchar)(Result*, Index, Index) = find("value_varchar");
  Chunk (*fetch_chunk)(Result) = find("fetch_chunk");
  void (*destroy_result)(Result*) = find("destroy_result");

  Type (*create_logical_type)(TypeId) = find("create_logical_type");
  TypeId (*get_type_id)(Type) = find("get_type_id");
  Type (*list_type_child_type)(Type) = find("list_type_child_type");
  Type (*array_type_child_type)(Type) = find("array_type_child_type");
  Index (*array_type_array_size)(Type) = find("array_type_array_size");
  Index (*struct_type_child_count)(Type) = find("struct_type_child_count");
  Type (*struct_type_child_type)(Type, Index) = find("struct_type_child_type");
  void (*destroy_logical_type)(Type*) = find("destroy_logical_type");
  std::uint64_t (*get_uint64)(Value) = find("get_uint64");
  void (*destroy_value)(Value*) = find("destroy_value");

  Index (*vector_size)() = find("vector_size");
  Index (*data_chunk_get_size)(Chunk) = find("data_chunk_get_size");
  void (*data_chunk_set_size)(Chunk, Index) = find("data_chunk_set_size");
  Vector (*data_chunk_get_vector)(Chunk, Index) = find("data_chunk_get_vector");
  void (*destroy_data_chunk)(Chunk*) = find("destroy_data_chunk");
  Type (*vector_get_column_type)(Vector) = find("vector_get_column_type");
  void* (*vector_get_data)(Vector) = find("vector_get_data");
  std::uint64_t* (*vector_get_validity)(Vector) = find("vector_get_validity");
  void (*vector_reference_vector)(Vector, Vector) = find("vector_reference_vector");
  Vector (*list_vector_get_child)(Vector) = find("list_vector_get_child");
  Vector (*array_vector_get_child)(Vector) = find("array_vector_get_child");
  Vector (*struct_vector_get_child)(Vector, Index) = find("struct_vector_get_child");

  void (*connection_get_arrow_options)(Connection, ArrowOptions*) = find("connection_get_arrow_options");
  void (*destroy_arrow_options)(ArrowOptions*) = find("destroy_arrow_options");
  ErrorData (*to_arrow_schema)(ArrowOptions, Type*, const char**, Index, ArrowSchema*) = find("to_arrow_schema");
  ErrorData (*data_chunk_to_arrow)(ArrowOptions, Chunk, ArrowArray*) = find("data_chunk_to_arrow");
  ErrorData (*schema_from_arrow)(Connection, ArrowSchema*, ConvertedSchema*) = find("schema_from_arrow");
  ErrorData (*data_chunk_from_arrow)(Connection, ArrowArray*, ConvertedSchema, Chunk*) = find("data_chunk_from_arrow");
  void (*destroy_arrow_converted_schema)(ConvertedSchema*) = find("destroy_arrow_converted_schema");
  const char* (*error_data_message)(ErrorData) = find("error_data_message");
  void (*destroy_error_data)(ErrorData*) = find("destroy_error_data");

  TableFunction (*create_table_function)() = find("create_table_function");
  void (*table_function_set_name)(TableFunction, const char*) = find("table_function_set_name");
  void (*table_function_add_parameter)(TableFunction, Type) = find("table_function_add_parameter");
  void (*table_function_set_extra_info)(TableFunction, void*, void (*)(void*)) = find("table_function_set_extra_info");
  void (*table_function_set_bind)(TableFunction, void (*)(BindInfo)) = find("table_function_set_bind");
  void (*table_function_set_init)(TableFunction, void (*)(InitInfo)) = find("table_function_set_init");
  void (*table_function_set_function)(TableFunction,
                                      void (*)(FunctionInfo, Chunk)) = find("table_function_set_function");
  void (*table_function_supports_projection_pushdown)(TableFunction,
                                                      bool) = find("table_function_supports_projection_pushdown");
  State (*register_table_function)(Connection, TableFunction) = find("register_table_function");
  void (*destroy_table_function)(TableFunction*) = find("destroy_table_function");

  void* (*bind_get_extra_info)(BindInfo) = find("bind_get_extra_info");
  Value (*bind_get_parameter)(BindInfo, Index) = find("bind_get_parameter");
  void (*bind_add_result_column)(BindInfo, const char*, Type) = find("bind_add_result_column");
  void (*bind_set_cardinality)(BindInfo, Index, bool) = find("bind_set_cardinality");
  void (*bind_set_bind_data)(BindInfo, void*, void (*)(void*)) = find("bind_set_bind_data");
  void (*bind_set_error)(BindInfo, const char*) = find("bind_set_error");
  void* (*init_get_extra_info)(InitInfo) = find("init_get_extra_info");
  void* (*init_get_bind_data)(InitInfo) = find("init_get_bind_data");
  Index (*init_get_column_count)(InitInfo) = find("init_get_column_count");
  Index (*init_get_column_index)(InitInfo, Index) = find("init_get_column_index");
  void (*init_set_init_data)(InitInfo, void*, void (*)(void*)) = find("init_set_init_data");
  void (*init_set_error)(InitInfo, const char*) = find("init_set_error");
  void* (*function_get_extra_info)(FunctionInfo) = find("function_get_extra_info");
  void* (*function_get_init_data)(FunctionInfo) = find("function_get_init_data");
  void (*function_set_error)(FunctionInfo, const char*) = find("function_set_error");
};

const Api& api();

// Owns a handle, which may be null.
template <typename Handle>
class Owned {
 public:
  using Destroy = void (*)(Handle*);

  explicit Owned(Destroy destroy, Handle handle = {}) : destroy_(destroy), handle_(handle) {}
  Owned(Owned&& other) noexcept : destroy_(other.destroy_), handle_(std::exchange(other.handle_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() { destroy_(&handle_); }

  Handle get() const { return handle_; }
  Handle* address() { return &handle_; }

 private:
  Destroy destroy_;
  Handle handle_;
};

inline Owned<Type> own(Type type) { return Owned(api().destroy_logical_type, type); }

// Throws `invalid` with the message of `error`, unless it is null.
void check(ErrorData error);

}  // namespace tablecast::sql::duckdb
