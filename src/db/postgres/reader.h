// Reads the result of a PostgreSQL query as typed rows.
#pragma once

#include "db/postgres/client.h"
#include "db/session.h"

namespace tablecast::db::postgres {

// Streams a result in binary: by COPY, or, as COPY takes no parameters, in chunks of rows.
void read_query(Client& client, const BoundQuery& query, RowSink& sink);

}  // namespace tablecast::db::postgres
