#pragma once

#include "connect/connector.h"
#include "connect/sql/cursor.h"
#include "connect/sql/session.h"

namespace tablecast::connect::sql {

// What a source needs of a database beyond its session. Each part is optional.
struct SourceDialect {
  std::string_view set_up;  // A statement.
  CursorDialect cursor;
  // Called straight after each query, in its transaction. Throws if the result cannot be trusted, and returns warnings.
  std::function<std::vector<std::string>(SqlSession&, const BoundQuery&, bool shares_snapshot)> review;
};

// Completes a connector that has its type, fields and `validate`, as a source that reads through `driver`.
Connector as_source(Connector connector, const Driver& driver, const SourceDialect& dialect = {});

}  // namespace tablecast::connect::sql
