// Delta's column types. One that cannot be written exactly is of the family `other`.
#pragma once

#include <map>
#include <string>

#include "base/json.h"
#include "db/session.h"

namespace tablecast::connect::databricks {

// From Unity Catalog's description. Throws `invalid` for a view, or anything else that is not a Delta table.
db::TableInfo table_info(const JsonObject& table);

// For each identity column, whether an insert may give its value.
using Identities = std::map<std::string, bool>;
Identities identity_columns(const JsonObject& table);

db::SqlType type_to_create(const db::SqlType& ideal);

// The changes that Delta's type widening allows.
bool is_widening(const db::SqlType& from, const db::SqlType& to);

}  // namespace tablecast::connect::databricks
