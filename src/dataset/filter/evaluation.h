#pragma once

#include "dataset/filter/tree.h"
#include "value/value.h"

namespace tablecast::dataset::filter {

// Where each Field::Side reads from. Every field of an empty row is null.
struct Sides {
  connect::sql::Row either;
  connect::sql::Row before;
  connect::sql::Row after;
};

// A condition is true or false, never unknown. No value makes it fail.
bool holds(const Node& condition, const Sides& sides);

}  // namespace tablecast::dataset::filter
