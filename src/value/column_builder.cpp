#include "value/column_builder.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "store/parquet/column_types.h"
#include "value/convert.h"
#include "value/number_text.h"

namespace tablecast {
namespace {

void append_bit(std::string& bits, std::int64_t position, bool set) {
  if (position % 8 == 0) bits += '\0';
  if (set) bits.back() = static_cast<char>(bits.back() | 1 << position % 8);
}

bool has_offsets(TypeKind kind) {
  return kind == TypeKind::string || kind == TypeKind::binary || kind == TypeKind::list;
}

}  // namespace

ColumnBuilder::ColumnBuilder(const ColumnType& type) : type_(type), ticks_per_second_(ticks_per_second(type.unit)) {
  for (const auto& child : type.children) children_.emplace_back(child.type);
  if (has_offsets(type.kind)) put(std::int64_t{0});
}

template <typename T>
std::size_t ColumnBuilder::put(T item) {
  if (item_bytes_ + sizeof item > items_.size()) items_.resize(2 * items_.size() + sizeof item);
  std::memcpy(items_.data() + item_bytes_, &item, sizeof item);
  item_bytes_ += sizeof item;
  return sizeof item;
}

template <typename T>
std::size_t ColumnBuilder::put_integer(const Value& value, Arena& arena) {
  using Limits = std::numeric_limits<T>;
  return put(static_cast<T>(value.is_null() ? 0 : to_integer(value, Limits::min(), Limits::max(), arena)));
}

std::size_t ColumnBuilder::put_bytes(std::string_view bytes) {
  bytes_ += bytes;
  return bytes.size() + put(std::ssize(bytes_));
}

std::size_t ColumnBuilder::put_text(const Value& value, Arena& arena) {
  if (const auto* text = value.as<Text>()) return put_bytes(text->text);
  has_numbers_as_text_ |= value.as<Decimal>() || value.as<Integer>() || value.as<double>();
  return put_bytes(value.is_null() ? "" : to_text(value, arena));
}

bool ColumnBuilder::has_numbers_as_text() const {
  return has_numbers_as_text_ || std::ranges::any_of(children_, &ColumnBuilder::has_numbers_as_text);
}

std::size_t ColumnBuilder::put_nested(const Value& value, Arena& arena) {
  const auto* nested = value.as<Nested>();
  const bool is_list = type_.kind == TypeKind::list;
  if (!value.is_null() && (!nested || is_list != (nested->fields == nullptr))) {
    fail(Code::invalid, "it is not a {}", is_list ? "list" : "struct");
  }
  std::size_t bytes = 0;
  if (is_list) {
    for (const auto& item : nested ? nested->items() : Row()) bytes += children_[0].append(item, arena);
    return bytes + put(children_[0].length_);
  }
  if (nested && !std::ranges::equal(*nested->fields, type_.children, {}, &Column::name, &Column::name)) {
    fail(Code::invalid, "it has other fields");
  }
  for (std::size_t i = 0; i < children_.size(); ++i)
    bytes += children_[i].append(nested ? nested->items()[i] : value, arena);
  return bytes;
}

std::size_t ColumnBuilder::append(const Value& value, Arena& arena) {
  const bool null = value.is_null();
  append_bit(validity_, length_++, !null);
  switch (type_.kind) {
    case TypeKind::null:
      if (!null) fail(Code::invalid, "it is not null");
      break;
    case TypeKind::boolean: append_bit(bytes_, length_ - 1, !null && to_boolean(value)); break;
    case TypeKind::int8: return put_integer<std::int8_t>(value, arena);
    case TypeKind::int16: return put_integer<std::int16_t>(value, arena);
    case TypeKind::int32: return put_integer<std::int32_t>(value, arena);
    case TypeKind::int64: return put_integer<std::int64_t>(value, arena);
    case TypeKind::uint8: return put_integer<std::uint8_t>(value, arena);
    case TypeKind::uint16: return put_integer<std::uint16_t>(value, arena);
    case TypeKind::uint32: return put_integer<std::uint32_t>(value, arena);
    case TypeKind::uint64: return put_integer<std::uint64_t>(value, arena);
    case TypeKind::float32: return put(null ? 0 : to_float(value, arena));
    case TypeKind::float64: return put(null ? 0 : to_double(value, arena));
    case TypeKind::decimal:
      return put(null ? 0 : to_digits(value, type_.precision, type_.scale, arena).unscaled(type_.scale));
    case TypeKind::string: return put_text(value, arena);
    case TypeKind::binary: return put_bytes(null ? "" : to_bytes(value));
    case TypeKind::date: return put_integer<std::int32_t>(null ? value : Integer{to_date(value).days}, arena);
    case TypeKind::time: return put(null ? 0 : to_time_of_day(value).count(micros_per_second));
    case TypeKind::timestamp: return put(null ? 0 : to_moment(value).count(ticks_per_second_));
    case TypeKind::duration: return put(null ? 0 : to_duration(value).count(ticks_per_second_));
    case TypeKind::list:
    case TypeKind::structure: return put_nested(value, arena);
  }
  return 1;
}

std::shared_ptr<arrow::ArrayData> ColumnBuilder::take() {
  const auto kind = type_.kind;
  arrow::BufferVector buffers{kind == TypeKind::null ? nullptr : arrow::Buffer::FromString(std::move(validity_))};
  const auto capacity = items_.size();
  if (kind != TypeKind::null && kind != TypeKind::boolean && kind != TypeKind::structure) {
    items_.resize(item_bytes_);
    buffers.push_back(arrow::Buffer::FromVector(std::move(items_)));
  }
  const auto byte_count = bytes_.size();
  if (kind == TypeKind::boolean || kind == TypeKind::string || kind == TypeKind::binary) {
    buffers.push_back(arrow::Buffer::FromString(std::move(bytes_)));
  }
  arrow::ArrayDataVector children;
  for (auto& child : children_) children.push_back(child.take());
  auto data = arrow::ArrayData::Make(store::arrow_type(type_), length_, std::move(buffers), std::move(children));

  // The next batch is likely to be of the same size.
  length_ = 0;
  item_bytes_ = 0;
  validity_.clear();
  items_.assign(capacity, '\0');
  bytes_.clear();
  bytes_.reserve(byte_count + byte_count / 8);
  if (has_offsets(kind)) put(std::int64_t{0});
  return data;
}

store::Batch ColumnBuilder::take_batch(std::vector<ColumnBuilder>& columns, const Schema& schema) {
  const auto rows = columns.front().length_;
  arrow::ArrayDataVector data;
  for (auto& column : columns) data.push_back(column.take());
  return arrow::RecordBatch::Make(store::arrow_schema(schema), rows, std::move(data));
}

}  // namespace tablecast
