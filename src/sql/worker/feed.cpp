#include <algorithm>
#include <atomic>

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/function/table/arrow.hpp>

#include "sql/worker/inputs.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;
using store::Batch;
using store::unwrap;

constexpr const char* function_name = "tablecast_input";

// DuckDB would cut a duration's nanoseconds off. Our own cast refuses to.
Schema with_microsecond_durations(Schema schema) {
  for (auto& [name, type] : schema) {
    if (type.kind == TypeKind::duration) type.unit = TimeUnit::micro;
    type.children = with_microsecond_durations(std::move(type.children));
  }
  return schema;
}

void describe(ClientContext& context, const Schema& schema, ArrowTableSchema& description) {
  ArrowSchemaWrapper exported;
  store::check(arrow::ExportSchema(*store::arrow_schema(schema), &exported.arrow_schema));
  ArrowTableFunction::PopulateArrowTableSchema(context, description, exported.arrow_schema);
}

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

struct BoundFeed : TableFunctionData {
  BoundFeed(Inputs& all, std::size_t which) : inputs(all), number(which) {}

  unique_ptr<FunctionData> Copy() const override { return make_uniq<BoundFeed>(inputs, number); }
  const Input& input() const { return inputs.tables.at(number); }

  Inputs& inputs;
  std::size_t number;
};

// DuckDB gives a pass to one thread at a time, by means that the thread sanitizer cannot see. This shows it each turn.
class Turn {
 public:
  Turn() { turns_.fetch_add(1, std::memory_order_acquire); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { turns_.fetch_add(1, std::memory_order_release); }

 private:
  static inline std::atomic<unsigned> turns_;
};

// One pass over some columns of an input.
class Pass : public GlobalTableFunctionState {
 public:
  Pass(ClientContext& context, const Input& input, Schema columns)
      : input_(input), columns_(with_microsecond_durations(std::move(columns))) {
    describe(context, columns_, description_);
  }

  ~Pass() override { const Turn last; }

  // Leaves `output` empty at the end.
  void fill(ClientContext& context, DataChunk& output) {
    if (!at_place(formatted("Table '{}'", input_.name), [this] { return find_rows(); })) return;
    const auto piece = slice(*batch_, taken_, STANDARD_VECTOR_SIZE);
    taken_ += piece->num_rows();
    auto exported = make_uniq<ArrowArrayWrapper>();
    store::check(arrow::ExportRecordBatch(*piece, &exported->arrow_array));
    lent_.emplace(std::move(exported), context);
    output.SetCardinality(piece->num_rows());
    ArrowTableFunction::ArrowToDuckDB(*lent_, description_.GetColumns(), output);
  }

 private:
  Batch next_batch() {
    if (input_.batches) return next_ < input_.batches->size() ? (*input_.batches)[next_++] : nullptr;
    for (;; reader_.emplace(cut_down(input_.parts[next_++], columns_))) {
      if (auto batch = reader_ ? reader_->next() : nullptr; batch || next_ == input_.parts.size()) return batch;
    }
  }

  bool find_rows() {
    while (!batch_ || taken_ == batch_->num_rows()) {
      const auto stored = next_batch();
      if (!stored) return false;
      batch_ = project(*stored, columns_, rows_read_);
      rows_read_ += stored->num_rows();
      taken_ = 0;
    }
    return true;
  }

  const Input& input_;
  const Schema columns_;
  ArrowTableSchema description_;
  std::size_t next_ = 0;  // Part or batch.
  std::optional<store::ScanReader> reader_;
  std::int64_t rows_read_ = 0;
  Batch batch_;
  std::int64_t taken_ = 0;
  std::optional<ArrowScanLocalState> lent_;  // DuckDB reads its memory until it asks for more.
};

unique_ptr<FunctionData> bind_feed(ClientContext& context, TableFunctionBindInput& call, vector<LogicalType>& types,
                                   vector<string>& names) {
  auto bound = make_uniq<BoundFeed>(call.info->Cast<Inputs>(), call.inputs[0].GetValue<std::uint64_t>());
  types = duckdb_types(context, bound->input().schema);
  for (const auto& column : bound->input().schema) names.push_back(column.name);
  return bound;
}

unique_ptr<GlobalTableFunctionState> start_pass(ClientContext& context, TableFunctionInitInput& call) {
  const Turn turn;
  const Input& input = call.bind_data->Cast<BoundFeed>().input();
  Schema columns;
  for (const auto column : call.column_ids) columns.push_back(input.schema.at(column));
  return make_uniq<Pass>(context, input, std::move(columns));
}

void continue_pass(ClientContext& context, TableFunctionInput& call, DataChunk& output) {
  const Turn turn;
  call.bind_data->Cast<BoundFeed>().inputs.keeping_error(
      [&] { call.global_state->Cast<Pass>().fill(context, output); });
}

}  // namespace

std::int64_t Input::rows() const {
  std::int64_t count = 0;
  if (batches) {
    for (const auto& batch : *batches) count += batch->num_rows();
  } else {
    for (const auto& part : parts) count += part.rows;
  }
  return count;
}

void add_feed(ExtensionLoader& loader, const shared_ptr<Inputs>& inputs) {
  TableFunction feed(function_name, {LogicalType::UBIGINT}, continue_pass, bind_feed, start_pass);
  feed.function_info = inputs;
  feed.projection_pushdown = true;
  // Only an estimate, as a prepared statement may be run again on other rows.
  feed.cardinality = [](ClientContext& /*context*/, const FunctionData* bound) {
    return make_uniq<NodeStatistics>(std::max<std::int64_t>(bound->Cast<BoundFeed>().input().rows(), 1));
  };
  feed.to_string = [](TableFunctionToStringInput& call) {
    InsertionOrderPreservingMap<string> facts;
    facts["Table"] = call.bind_data->Cast<BoundFeed>().input().name;
    return facts;
  };
  loader.RegisterFunction(std::move(feed));
}

std::string select_from_feed(std::size_t input) {
  return formatted("SELECT * FROM {}({}::UBIGINT)", function_name, input);
}

std::optional<std::size_t> input_fed_to(const LogicalOperator& plan) {
  if (plan.type != LogicalOperatorType::LOGICAL_GET) return std::nullopt;
  const auto& get = plan.Cast<LogicalGet>();
  return get.function.name == function_name ? std::optional(get.bind_data->Cast<BoundFeed>().number) : std::nullopt;
}

unique_ptr<LogicalGet> scan_feed(ClientContext& context, std::size_t input, idx_t table_index) {
  auto& entry =
      Catalog::GetSystemCatalog(context).GetEntry<TableFunctionCatalogEntry>(context, DEFAULT_SCHEMA, function_name);
  const auto function = entry.functions.GetFunctionByOffset(0);
  auto bound = make_uniq<BoundFeed>(function.function_info->Cast<Inputs>(), input);
  const Schema& schema = bound->input().schema;
  vector<string> names;
  for (const auto& column : schema) names.push_back(column.name);
  auto scan = make_uniq<LogicalGet>(table_index, function, std::move(bound), duckdb_types(context, schema), names);
  for (idx_t i = 0; i < schema.size(); ++i) scan->AddColumnId(i);
  feed_from(*scan, input);
  return scan;
}

void feed_from(LogicalGet& scan, std::size_t input) {
  scan.bind_data->Cast<BoundFeed>().number = input;
  scan.parameters = {duckdb::Value::UBIGINT(input)};
}

vector<LogicalType> duckdb_types(ClientContext& context, const Schema& schema) {
  ArrowTableSchema description;
  describe(context, with_microsecond_durations(schema), description);
  return description.GetTypes();
}

}  // namespace tablecast::sql
