// Snowflake packs each row itself, as stored_row.h has it. Its results would round doubles, and their form would depend
// on the account's settings. One text also serves to tell whether a row has changed.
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
