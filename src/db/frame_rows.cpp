#include "db/frame_rows.h"

#include <cstring>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include "connect/connector.h"
#include "store/parquet/scan_reader.h"
#include "value/number_text.h"

namespace tablecast::db {
namespace {

template <typename T>
T item_at(const arrow::ArraySpan& column, std::int64_t row) {
  T item;
  std::memcpy(&item, column.buffers[1].data + (column.offset + row) * sizeof(T), sizeof(T));
  return item;
}

std::string_view bytes_at(const arrow::ArraySpan& column, std::int64_t row) {
  const auto* bytes = reinterpret_cast<const char*>(column.buffers[2].data);
  return {bytes + item_at<std::int64_t>(column, row), bytes + item_at<std::int64_t>(column, row + 1)};
}

Value value_at(const arrow::ArraySpan& column, const ColumnType& type, std::int64_t row, Arena& arena);

Nested list_at(const arrow::ArraySpan& column, const ColumnType& type, std::int64_t row, Arena& arena) {
  auto next = item_at<std::int64_t>(column, row);
  const auto items = arena.new_values(item_at<std::int64_t>(column, row + 1) - next);
  for (auto& item : items) item = value_at(column.child_data[0], type.children[0].type, next++, arena);
  return {items.data(), items.size(), nullptr};
}

Nested struct_at(const arrow::ArraySpan& column, const ColumnType& type, std::int64_t row, Arena& arena) {
  const auto items = arena.new_values(type.children.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = value_at(column.child_data[i], type.children[i].type, column.offset + row, arena);
  }
  return {items.data(), items.size(), &type.children};
}

Value value_at(const arrow::ArraySpan& column, const ColumnType& type, std::int64_t row, Arena& arena) {
  const auto bit = [&](int buffer) {
    return arrow::bit_util::GetBit(column.buffers[buffer].data, column.offset + row);
  };
  const auto ticks = [&] { return Ticks::of(item_at<std::int64_t>(column, row), ticks_per_second(type.unit)); };
  if (column.buffers[0].data != nullptr && !bit(0)) return Null{};
  switch (type.kind) {
    case TypeKind::null: break;
    case TypeKind::boolean: return bit(1);
    case TypeKind::int8: return Integer{item_at<std::int8_t>(column, row)};
    case TypeKind::int16: return Integer{item_at<std::int16_t>(column, row)};
    case TypeKind::int32: return Integer{item_at<std::int32_t>(column, row)};
    case TypeKind::int64: return Integer{item_at<std::int64_t>(column, row)};
    case TypeKind::uint8: return Integer{item_at<std::uint8_t>(column, row)};
    case TypeKind::uint16: return Integer{item_at<std::uint16_t>(column, row)};
    case TypeKind::uint32: return Integer{item_at<std::uint32_t>(column, row)};
    case TypeKind::uint64: return Integer{item_at<std::uint64_t>(column, row)};
    case TypeKind::float32: return item_at<float>(column, row);
    case TypeKind::float64: return item_at<double>(column, row);
    case TypeKind::decimal: {
      auto& digits = arena.new_text();
      append_scaled(digits, item_at<Int128>(column, row), type.scale);
      return Decimal{digits};
    }
    case TypeKind::string: return Text{bytes_at(column, row)};
    case TypeKind::binary: return Bytes{bytes_at(column, row)};
    case TypeKind::date: return Date{item_at<std::int32_t>(column, row)};
    case TypeKind::time: return TimeOfDay{Ticks::of(item_at<std::int64_t>(column, row), micros_per_second)};
    case TypeKind::timestamp: return Moment{ticks(), !type.zone.empty()};
    case TypeKind::duration: return Duration{ticks()};
    case TypeKind::list: return list_at(column, type, row, arena);
    case TypeKind::structure: return struct_at(column, type, row, arena);
  }
  return Null{};
}

}  // namespace

struct FrameRows::State {
  State(const Scan& scan, std::stop_token token)
      : schema(scan.schema), reader(scan), stop(std::move(token)), row(schema.size()) {}

  Schema schema;
  store::ScanReader reader;
  std::stop_token stop;
  std::vector<Value> row;
  store::Batch batch;
  std::vector<arrow::ArraySpan> columns;
  std::int64_t rows_in_batch = 0;
  std::int64_t next_in_batch = 0;
};

FrameRows::FrameRows(const Scan& scan, std::stop_token stop) : state_(std::make_unique<State>(scan, std::move(stop))) {}

FrameRows::~FrameRows() = default;

Row FrameRows::next() {
  auto& state = *state_;
  if (state.next_in_batch == state.rows_in_batch) {
    connect::throw_if_stopped(state.stop);
    state.batch = state.reader.next();
    if (!state.batch) return {};
    state.columns.clear();
    for (const auto& column : state.batch->column_data()) state.columns.emplace_back(*column);
    state.rows_in_batch = state.batch->num_rows();
    state.next_in_batch = 0;
  }
  arena_.clear();
  for (std::size_t i = 0; i < state.row.size(); ++i) {
    state.row[i] = value_at(state.columns[i], state.schema[i].type, state.next_in_batch, arena_);
  }
  ++state.next_in_batch;
  ++number_;
  return state.row;
}

}  // namespace tablecast::db
