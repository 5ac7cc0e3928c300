// The order of a query's objects, defined here so that it is the same on every location. Null is the least value, text
// and binary go by their bytes, and the last key is always the id.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "dataset/schema/object_schema.h"
#include "value/value.h"

namespace tablecast::dataset {

struct SortKey {
  std::size_t field = 0;
  bool descending = false;
};

struct SortOrder {
  // Reads ObjectQuery::sort. Throws `invalid`, naming the field.
  SortOrder(const std::vector<std::string>& sort, const ObjectSchema& schema);

  // Of two objects. Only their keys' fields are looked at.
  bool precedes(connect::sql::Row first, connect::sql::Row second) const;

  std::vector<SortKey> keys;
};

}  // namespace tablecast::dataset
