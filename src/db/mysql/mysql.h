// Opens a SqlSession on MySQL or MariaDB, and describes the connection's fields.
#pragma once

#include "connect/connector.h"
#include "db/session.h"

namespace tablecast::db::mysql {

Driver driver();

// With only its type and its connection's fields.
connect::Connector connector(std::string type);

}  // namespace tablecast::db::mysql
