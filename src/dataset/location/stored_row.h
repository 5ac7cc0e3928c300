// Two ways to keep a row whose values only point into a reader's buffers: as a copy in memory, or packed into one text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "value/value.h"

namespace tablecast::dataset {

// A row that owns what its values point to. None may be Nested.
class OwnedRow {
 public:
  OwnedRow() = default;
  explicit OwnedRow(Row row);
  OwnedRow(OwnedRow&&) = default;
  OwnedRow& operator=(OwnedRow&&) = default;

  Row row() const { return values_; }

 private:
  std::vector<Value> values_;
  std::vector<char> bytes_;
};

// A packed row is its values as one UTF-8 text: each is "-" for a null, "<size>:<text>", or "<size>=<base64>".
// Snowflake writes a double as "<size>*<whole number>p<power of two>".
std::string packed(Row row);
// Gives Null, Bytes, such a double, and for all else Text, which loaded_value() reads back exactly. Throws `invalid`.
std::vector<Value> unpacked(std::string_view text, Arena& arena);

}  // namespace tablecast::dataset
