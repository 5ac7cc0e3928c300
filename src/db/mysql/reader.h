// Reads the result of a MySQL query as typed rows.
#pragma once

#include <cstdint>
#include <string>

#include "db/mysql/client.h"
#include "db/session.h"

namespace tablecast::db::mysql {

constexpr unsigned vector_type = 242;  // MySQL 9's VECTOR, which the client library does not know.

// Streams a prepared statement's result: the text protocol would cut a FLOAT to six digits.
// Returns how many dates such as 0000-00-00 and 2025-00-15 were read as null.
std::int64_t read_query(Client& client, const BoundQuery& query, RowSink& sink);
std::string impossible_dates_warning(std::int64_t count);

}  // namespace tablecast::db::mysql
