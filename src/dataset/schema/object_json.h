// Objects as the APIs and events show them. A decimal, date or datetime is a string, and binary is base64.
#pragma once

#include "base/json.h"
#include "dataset/schema/object_schema.h"
#include "value/value.h"

namespace tablecast::dataset {

// `row` is in the order of ObjectSchema::fields().
Json object_json(const ObjectSchema& schema, Row row);

// The reverse, for one field, as checked_value() gives it. It may point into `json`. Throws `invalid`, naming the
// field.
Value value_from_json(const Property& field, const Json& json, Arena& arena);

}  // namespace tablecast::dataset
