// Checks that a value fits a column's type. Databases round, pad, trim and reinterpret without a word, so no value is
// sent until it is known to arrive exactly.
#pragma once

#include "db/sql_type.h"
#include "value/value.h"

namespace tablecast::db {

// `value` as the one kind of value that `type`'s family takes. Null stays null. Throws as convert.h does.
Value fit(const Value& value, const SqlType& type, Arena& arena);

}  // namespace tablecast::db
