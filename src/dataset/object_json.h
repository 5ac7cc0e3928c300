// Objects as the APIs and events show them. A decimal, date or datetime is a string, and binary is base64.
#pragma once

#include "base/json.h"
#include "connect/sql/value.h"
#include "dataset/object_schema.h"

namespace tablecast::dataset {

// `row` is in the order of ObjectSchema::fields().
Json object_json(const ObjectSchema& schema, connect::sql::Row row);

}  // namespace tablecast::dataset
