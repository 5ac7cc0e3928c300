// What the shared source and destination must know of SQLite.
#pragma once

#include "db/source_dialect.h"
#include "db/write_dialect.h"

namespace tablecast::connect::sqlite {

sql::SourceDialect source_dialect();
std::unique_ptr<sql::WriteDialect> write_dialect(sql::SqlSession& database);

}  // namespace tablecast::connect::sqlite
