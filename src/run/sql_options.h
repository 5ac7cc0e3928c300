// Reads the options in the comments at the top of a `.sql` file.
#pragma once

#include <string>

#include "base/json.h"
#include "sql/protocol.h"

namespace tablecast::run {

// Adds to `definition` what the comments before the query say, and returns the line on which the query starts.
// "-- name: value" with a lower-case name is an option, whose value is YAML. Other "--" lines are the description.
int read_sql_options(const sql::SqlQuery& query, const std::string& output, Json& definition);

}  // namespace tablecast::run
