// Opens a SqlSession on a SQLite file, and describes the connection's fields.
#pragma once

#include <memory>

#include "connect/connector.h"
#include "db/session.h"

namespace tablecast::db::sqlite {

class Database;

std::unique_ptr<SqlSession> session_on(std::unique_ptr<Database> database);

Driver driver(bool writable);
// With only its type and its connection's fields.
connect::Connector connector(std::string type);

}  // namespace tablecast::db::sqlite
