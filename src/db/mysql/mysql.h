// Opens a SqlSession on MySQL or MariaDB, and describes the connection's fields.
#pragma once

#include "connect/connector.h"
#include "db/session.h"

namespace tablecast::connect {

sql::Driver mysql_driver();

// With only its type and its connection's fields.
Connector mysql_connector(std::string type);

}  // namespace tablecast::connect
