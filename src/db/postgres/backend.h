// Finding a client's server process, or backend, from another session. A role may see and end its own.
#pragma once

#include <string>

#include <libpq-fe.h>

#include "db/socket_watch.h"

namespace tablecast::db::postgres {

// Its first column is the process id.
std::string backend_query();
// From that query's result. Behind a pooler the backend is the client's only for the transaction that ran it.
SessionStatements backend_statements(const PGresult* backend, bool is_pooled);

}  // namespace tablecast::db::postgres
