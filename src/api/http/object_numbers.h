#pragma once

#include "base/exact_numbers.h"
#include "dataset/schema/object_schema.h"

namespace tablecast::api {

// Leaves no long number in an object's `data`. A decimal property gets every digit, as a string, and a `number`
// property the double nearest to a fraction. Anywhere else it throws `invalid`, naming the property.
void settle_numbers(Json& data, const dataset::ObjectSchema& schema);

}  // namespace tablecast::api
