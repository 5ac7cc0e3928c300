#pragma once

#include <memory>

#include "connect/connector.h"
#include "connect/sql/session.h"

namespace tablecast::connect {

namespace sqlite {
class Database;
}

std::unique_ptr<sql::SqlSession> sqlite_session(std::unique_ptr<sqlite::Database> database);

Connector sqlite_source();
Connector sqlite_destination();

}  // namespace tablecast::connect
