#include "store/parquet/row_hash.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tablecast::store {
namespace {

using arrow::Type;

// A column's buffers, looked up once for all its rows.
struct ColumnView {
  explicit ColumnView(const arrow::ArrayData& data)
      : type(data.type->id()), width(data.type->byte_width()), offset(data.offset) {
    if (type == Type::NA) return;
    if (data.MayHaveNulls()) validity = data.buffers[0]->data();
    if (data.buffers.size() > 1 && data.buffers[1]) values = data.buffers[1]->data();
    if (data.buffers.size() > 2 && data.buffers[2]) bytes = data.buffers[2]->data();
    for (const auto& child : data.child_data) children.emplace_back(*child);
  }

  template <typename T>
  T at(std::int64_t index) const {
    return reinterpret_cast<const T*>(values)[index];
  }

  Type::type type;
  int width;
  std::int64_t offset;
  const std::uint8_t* validity = nullptr;
  const std::uint8_t* values = nullptr;
  const std::uint8_t* bytes = nullptr;
  std::vector<ColumnView> children;
};

// Each value is a byte that says whether it is there; then, if its size varies, its length; then its content.
class Encoder {
 public:
  explicit Encoder(Equality equality) : equality_(equality) {}
  [[gnu::always_inline]] void add(const ColumnView& column, std::int64_t row) {
    const auto index = column.offset + row;
    const bool is_null =
        column.type == Type::NA || (column.validity != nullptr && !arrow::bit_util::GetBit(column.validity, index));
    put(is_null);
    if (is_null) return;
    switch (column.type) {
      case Type::BOOL: return put(arrow::bit_util::GetBit(column.values, index));
      case Type::FLOAT: return put_float(column.at<float>(index));
      case Type::DOUBLE: return put_float(column.at<double>(index));
      case Type::LARGE_STRING:
      case Type::LARGE_BINARY: {
        const auto first = column.at<std::int64_t>(index);
        const auto length = column.at<std::int64_t>(index + 1) - first;
        put(length);
        if (length > 0) put_bytes(column.bytes + first, length);
        return;
      }
      case Type::LARGE_LIST:
      case Type::STRUCT: return add_nested(column, index);
      default:
        // The usual width is spelled out, as a copy of a known size needs no call.
        if (column.width == sizeof(std::int64_t)) return put(column.at<std::int64_t>(index));
        return put_bytes(column.values + index * column.width, column.width);
    }
  }

  Hash finish() {
    const auto hash = XXH3_128bits(buffer_.data(), std::exchange(size_, 0));
    return {hash.low64, hash.high64};
  }

 private:
  [[gnu::noinline]] void add_nested(const ColumnView& column, std::int64_t index) {
    if (column.type == Type::STRUCT) {
      for (const auto& field : column.children) add(field, index);
      return;
    }
    const auto first = column.at<std::int64_t>(index);
    const auto end = column.at<std::int64_t>(index + 1);
    put(end - first);
    for (auto item = first; item < end; ++item) add(column.children.front(), item);
  }

  [[gnu::always_inline]] void put_bytes(const void* bytes, std::size_t count) {
    if (size_ + count > buffer_.size()) buffer_.resize(2 * (size_ + count));
    std::memcpy(buffer_.data() + size_, bytes, count);
    size_ += count;
  }

  template <typename T>
  [[gnu::always_inline]] void put(T value) {
    put_bytes(&value, sizeof value);
  }

  template <typename Float>
  void put_float(Float value) {
    if (value == 0 && equality_ == Equality::value) value = 0;
    put(std::isnan(value) ? std::numeric_limits<Float>::quiet_NaN() : value);
  }

  const Equality equality_;
  std::vector<std::uint8_t> buffer_ = std::vector<std::uint8_t>(256);
  std::size_t size_ = 0;
};

}  // namespace

std::vector<Hash> hash_rows(const arrow::RecordBatch& batch, std::span<const int> columns, Equality equality) {
  std::vector<ColumnView> views;
  for (const int column : columns) views.emplace_back(*batch.column_data(column));
  std::vector<Hash> hashes(batch.num_rows());
  Encoder encoder(equality);
  for (std::int64_t row = 0; row < std::ssize(hashes); ++row) {
    for (const auto& view : views) encoder.add(view, row);
    hashes[row] = encoder.finish();
  }
  return hashes;
}

std::vector<Hash> hash_rows(const arrow::RecordBatch& batch, Equality equality) {
  std::vector<int> all(batch.num_columns());
  std::ranges::iota(all, 0);
  return hash_rows(batch, all, equality);
}

}  // namespace tablecast::store
