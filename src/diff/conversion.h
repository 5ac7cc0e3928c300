// Values as another type has them, one by one.
#pragma once

#include <memory>

#include "model/schema.h"
#include "store/parquet/batch.h"

namespace tablecast::query {

enum class Likeness {
  value,     // The text "1.50" is the number 1.5. "007" is not 7, as it may be a code.
  spelling,  // It must also convert back to itself, so two values never become one. Keys need this.
};

// Null for each value that would not stay what it is. `column` has the canonical type of `from`.
std::shared_ptr<arrow::Array> convert_values(const std::shared_ptr<arrow::Array>& column, const ColumnType& from,
                                             const ColumnType& to, Likeness likeness);

}  // namespace tablecast::query
