#pragma once

#include <cstdint>

#include "connect/mysql/client.h"
#include "connect/sql/session.h"

namespace tablecast::connect::mysql {

// Streams a prepared statement's result: the text protocol would cut a FLOAT to six digits.
// Returns how many dates such as 0000-00-00 and 2025-00-15 were read as null.
std::int64_t read_query(Client& client, const sql::BoundQuery& query, sql::RowSink& sink);

}  // namespace tablecast::connect::mysql
