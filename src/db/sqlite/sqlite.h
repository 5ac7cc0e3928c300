// Opens a SqlSession on a SQLite file, and describes the connection's fields.
#pragma once

#include <memory>

#include "connect/connector.h"
#include "db/session.h"

namespace tablecast::connect {

namespace sqlite {
class Database;
}

std::unique_ptr<sql::SqlSession> sqlite_session(std::unique_ptr<sqlite::Database> database);

sql::Driver sqlite_driver(bool writable);
// With only its type and its connection's fields.
Connector sqlite_connector(std::string type);

}  // namespace tablecast::connect
