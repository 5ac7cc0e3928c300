// Turns values, given one at a time, into the Arrow columns of a batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "store/parquet/batch.h"
#include "value/value.h"

namespace arrow {
struct ArrayData;
}

namespace tablecast {

// Collects values as one column of a batch.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const ColumnType& type);

  // Converts the value exactly, or throws as convert.h does and is then of no more use. Returns about how many bytes
  // it took.
  std::size_t append(const Value& value, Arena& arena);

  // Whether a text column, at any depth, has been given a number.
  bool has_numbers_as_text() const;

  // Hands over what the builders hold, and leaves them empty.
  static store::Batch take_batch(std::vector<ColumnBuilder>& columns, const Schema& schema);

 private:
  template <typename T>
  std::size_t put(T item);
  template <typename T>
  std::size_t put_integer(const Value& value, Arena& arena);
  std::size_t put_bytes(std::string_view bytes);
  std::size_t put_text(const Value& value, Arena& arena);
  std::size_t put_nested(const Value& value, Arena& arena);
  std::shared_ptr<arrow::ArrayData> take();

  ColumnType type_;
  std::int64_t ticks_per_second_;
  std::int64_t length_ = 0;
  std::string validity_;
  std::vector<char> items_;  // Or offsets. Only the first `item_bytes_` are in use.
  std::size_t item_bytes_ = 0;
  std::string bytes_;
  bool has_numbers_as_text_ = false;
  std::vector<ColumnBuilder> children_;
};

}  // namespace tablecast
