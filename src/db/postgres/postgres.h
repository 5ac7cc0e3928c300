// Opens a SqlSession on PostgreSQL, and describes the connection's fields.
#pragma once

#include "connect/connector.h"
#include "db/session.h"

namespace tablecast::connect {

sql::Driver postgres_driver();

// With only its type and its connection's fields.
Connector postgres_connector(std::string type);

}  // namespace tablecast::connect
