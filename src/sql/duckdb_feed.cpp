#include "sql/duckdb_feed.h"

#include <algorithm>
#include <memory>

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::sql::duckdb {
namespace {

using store::Batch;
using store::unwrap;

constexpr const char* function_name = "tablecast_input";

// DuckDB would cut a duration's nanoseconds off. Our own cast refuses to.
void use_microsecond_durations(Schema& schema) {
  for (auto& [name, type] : schema) {
    if (type.kind == TypeKind::duration) type.unit = TimeUnit::micro;
    use_microsecond_durations(type.children);
  }
}

class Converter {
 public:
  Converter(Connection connection, const Schema& schema) : connection_(connection) {
    ArrowSchema exported;
    store::check(arrow::ExportSchema(*store::arrow_schema(schema), &exported));
    const auto error = api().schema_from_arrow(connection, &exported, schema_.address());
    if (exported.release != nullptr) exported.release(&exported);
    check(error);
  }

  Owned<Chunk> convert(const arrow::RecordBatch& batch) const {
    ArrowArray exported;
    store::check(arrow::ExportRecordBatch(batch, &exported));
    Owned chunk(api().destroy_data_chunk);
    const auto error = api().data_chunk_from_arrow(connection_, &exported, schema_.get(), chunk.address());
    if (exported.release != nullptr) exported.release(&exported);
    check(error);
    return chunk;
  }

 private:
  Connection connection_;
  Owned<ConvertedSchema> schema_{api().destroy_arrow_converted_schema};
};

// The columns of `schema` from `batch`, in its types.
Batch project(const arrow::RecordBatch& batch, const Schema& schema, std::int64_t rows_before) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& [name, type] : schema) {
    auto column = batch.GetColumnByName(name);
    if (!column) column = unwrap(arrow::MakeArrayOfNull(store::arrow_type(type), batch.num_rows()));
    fields.push_back(arrow::field(name, column->type()));
    columns.push_back(std::move(column));
  }
  const auto picked = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.num_rows(), std::move(columns));
  return store::conform(*picked, schema, rows_before);
}

// One that has none of `columns` keeps its first, so that its rows are still counted.
Scan cut_down(Scan part, const Schema& columns) {
  Schema kept;
  for (const auto& column : part.schema) {
    if (std::ranges::contains(columns, column.name, &Column::name)) kept.push_back(column);
  }
  part.schema = kept.empty() ? Schema{part.schema.at(0)} : std::move(kept);
  return part;
}

// Nested columns are copied, so that DuckDB need not add up the offsets of slices within slices.
Batch slice(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t most_rows) {
  const auto piece = batch.Slice(first, most_rows);
  auto columns = piece->columns();
  for (auto& column : columns) {
    if (column->num_fields() > 0) column = unwrap(arrow::Concatenate({column}));
  }
  return arrow::RecordBatch::Make(piece->schema(), piece->num_rows(), std::move(columns));
}

// One pass over some columns of an input.
class Pass {
 public:
  Pass(Connection connection, const SqlInput& input, Schema columns)
      : input_(input), columns_(std::move(columns)), converter_(connection, columns_) {}

  // Leaves `output` empty at the end.
  void fill(Chunk output) {
    if (!at_place(formatted("Table '{}'", input_.name), [this] { return find_rows(); })) return;
    const auto piece = slice(*batch_, taken_, static_cast<std::int64_t>(api().vector_size()));
    taken_ += piece->num_rows();
    lent_ = converter_.convert(*piece);
    for (Index i = 0; i < columns_.size(); ++i) {
      api().vector_reference_vector(api().data_chunk_get_vector(output, i),
                                    api().data_chunk_get_vector(lent_.get(), i));
    }
    api().data_chunk_set_size(output, piece->num_rows());
  }

 private:
  bool find_rows() {
    while (!batch_ || taken_ == batch_->num_rows()) {
      if (const auto stored = reader_ ? reader_->next() : nullptr) {
        batch_ = project(*stored, columns_, rows_read_);
        rows_read_ += stored->num_rows();
        taken_ = 0;
      } else if (next_part_ < input_.parts.size()) {
        reader_.emplace(cut_down(input_.parts[next_part_++], columns_));
      } else {
        return false;
      }
    }
    return true;
  }

  const SqlInput& input_;
  const Schema columns_;
  const Converter converter_;
  std::size_t next_part_ = 0;
  std::optional<store::ScanReader> reader_;
  std::int64_t rows_read_ = 0;
  Batch batch_;
  std::int64_t taken_ = 0;
  Owned<Chunk> lent_{api().destroy_data_chunk};  // DuckDB reads its memory until it asks for more.
};

}  // namespace

void Feed::install(Connection connection) {
  const Owned function(api().destroy_table_function, api().create_table_function());
  api().table_function_set_name(function.get(), function_name);
  api().table_function_add_parameter(function.get(), own(api().create_logical_type(TypeId::ubigint)).get());
  api().table_function_set_extra_info(function.get(), this, nullptr);
  api().table_function_set_bind(function.get(), bind);
  api().table_function_set_init(function.get(), start_scan);
  api().table_function_set_function(function.get(), continue_scan);
  api().table_function_supports_projection_pushdown(function.get(), true);
  if (api().register_table_function(connection, function.get()) != State::success) {
    fail(Code::internal, "DuckDB refused the function {}", function_name);
  }
}

void Feed::offer(Connection connection, std::vector<SqlInput> inputs) {
  connection_ = connection;
  inputs_ = std::move(inputs);
  for (auto& input : inputs_) use_microsecond_durations(input.schema);
  error_.reset();
}

std::string Feed::select(std::size_t input) { return formatted("SELECT * FROM {}({}::UBIGINT)", function_name, input); }

void Feed::rethrow() const {
  if (error_) throw Error(*error_);
}

std::string Feed::keep_current_error() {
  if (!error_) error_ = current_error();
  return error_->what();
}

void Feed::bind(BindInfo info) {
  auto& feed = *static_cast<Feed*>(api().bind_get_extra_info(info));
  try {
    const Owned number(api().destroy_value, api().bind_get_parameter(info, 0));
    SqlInput& input = feed.inputs_.at(api().get_uint64(number.get()));
    // The C API tells what an Arrow type becomes only by converting a value.
    const auto no_columns = arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector{}), 1, arrow::ArrayVector{});
    const auto sample = Converter(feed.connection_, input.schema).convert(*project(*no_columns, input.schema, 0));
    for (Index i = 0; i < input.schema.size(); ++i) {
      const auto type = own(api().vector_get_column_type(api().data_chunk_get_vector(sample.get(), i)));
      api().bind_add_result_column(info, input.schema[i].name.c_str(), type.get());
    }
    Index rows = 0;
    for (const auto& part : input.parts) rows += part.rows;
    api().bind_set_cardinality(info, rows, true);
    api().bind_set_bind_data(info, &input, nullptr);
  } catch (const std::exception&) {
    api().bind_set_error(info, feed.keep_current_error().c_str());
  }
}

void Feed::start_scan(InitInfo info) {
  auto& feed = *static_cast<Feed*>(api().init_get_extra_info(info));
  try {
    const auto& input = *static_cast<const SqlInput*>(api().init_get_bind_data(info));
    Schema columns;
    for (Index i = 0; i < api().init_get_column_count(info); ++i) {
      columns.push_back(input.schema.at(api().init_get_column_index(info, i)));
    }
    api().init_set_init_data(info, new Pass(feed.connection_, input, std::move(columns)),
                             [](void* pass) { delete static_cast<Pass*>(pass); });
  } catch (const std::exception&) {
    api().init_set_error(info, feed.keep_current_error().c_str());
  }
}

void Feed::continue_scan(FunctionInfo info, Chunk output) {
  try {
    static_cast<Pass*>(api().function_get_init_data(info))->fill(output);
  } catch (const std::exception&) {
    api().function_set_error(info,
                             static_cast<Feed*>(api().function_get_extra_info(info))->keep_current_error().c_str());
  }
}

}  // namespace tablecast::sql::duckdb
