// What the shared source and destination must know of SQLite.
#pragma once

#include "db/source_dialect.h"
#include "db/write_dialect.h"

namespace tablecast::db::sqlite {

SourceDialect source_dialect();
std::unique_ptr<WriteDialect> write_dialect(SqlSession& database);

}  // namespace tablecast::db::sqlite
