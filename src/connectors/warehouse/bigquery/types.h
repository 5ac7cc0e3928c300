// BigQuery's column types. One that cannot be written exactly is of the family `other`.
#pragma once

#include "base/json.h"
#include "db/session.h"

namespace tablecast::connect::bigquery {

// From a table resource. Throws `invalid` for a view, or anything else that is not a plain table.
db::TableInfo table_info(const JsonObject& table);

db::SqlType type_to_create(const db::SqlType& ideal);

// Without its length or precision, which a cast may not have.
std::string base_name(const db::SqlType& type);

}  // namespace tablecast::connect::bigquery
