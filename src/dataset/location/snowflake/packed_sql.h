// SQL that makes Snowflake pack a row into one text, in the form of stored_row.h. Its ordinary results would round
// doubles, and their form would depend on the account's settings. One text also serves to tell whether a row has
// changed.
#pragma once

#include <string>
#include <string_view>

#include "dataset/location/link.h"

namespace tablecast::dataset::snowflake {

// An expression for a row of `table`, whose columns `qualifier` starts, with each field in its place.
// A field whose quoted column is empty counts as null.
std::string packed_sql(const ObjectTable& table, std::string_view qualifier, const Places& places);
// With the fields in their own order.
std::string packed_sql(const ObjectTable& table, std::string_view qualifier);

}  // namespace tablecast::dataset::snowflake
