#pragma once

#include <vector>

#include "value/value.h"

namespace tablecast::dataset {

// A row that owns what its values point to. None may be Nested.
class OwnedRow {
 public:
  OwnedRow() = default;
  explicit OwnedRow(connect::sql::Row row);
  OwnedRow(OwnedRow&&) = default;
  OwnedRow& operator=(OwnedRow&&) = default;

  connect::sql::Row row() const { return values_; }

 private:
  std::vector<connect::sql::Value> values_;
  std::vector<char> bytes_;
};

}  // namespace tablecast::dataset
