#pragma once

#include "db/write_dialect.h"

namespace tablecast::connect::mysql {

std::unique_ptr<sql::WriteDialect> write_dialect(sql::SqlSession& database);

}  // namespace tablecast::connect::mysql
