// Turns a filter's text into a tree, and checks its fields and types on the way.
#pragma once

#include <string_view>

#include "dataset/filter/filter.h"
#include "dataset/filter/tree.h"

namespace tablecast::dataset::filter {

// A condition, checked against the schema. Throws as Filter's constructor does.
Node parse(std::string_view text, const ObjectSchema& schema, Filter::Use use);

}  // namespace tablecast::dataset::filter
