// The values that an object's fields can have. They are the same on every location, so they are checked here alone.
//
// A field's value is null, or of the one kind for its type: Text (string and json), Integer, double, Decimal with
// exactly its scale, bool, Date, a zoned Moment in whole microseconds, or Bytes.
#pragma once

#include <cstddef>

#include "base/clock.h"
#include "dataset/schema/object_schema.h"
#include "value/value.h"

namespace tablecast::dataset {

// A value from outside as its field's kind, if nothing is lost. Text may stand for any type: for binary it is base64,
// and for json it is JSON already. Throws `invalid`, naming the field, also for a null in a required one and a bad id.
Value checked_value(const Property& field, const Value& value, Arena& arena);

// A value as a location gives it, as its field's kind. It lets pass what only direct SQL can store, but throws
// `invalid` for text that is not UTF-8.
Value loaded_value(const Property& field, const Value& value, Arena& arena);

// About what a row takes.
std::size_t row_bytes(Row row);
// Throws `too_large` past limits::object_bytes.
void check_object_size(Row row);

Moment moment_of(Timestamp time);

}  // namespace tablecast::dataset
