#pragma once

#include <vector>

#include "dataset/filter/filter.h"
#include "dataset/filter/tree.h"

namespace tablecast::dataset::filter {

// See Filter::restrictions. The values point into `condition` and `arena`.
std::vector<Restriction> restrictions_of(const Node& condition, const std::vector<Property>& fields,
                                         connect::sql::Arena& arena);

}  // namespace tablecast::dataset::filter
