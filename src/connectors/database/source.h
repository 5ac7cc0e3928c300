#pragma once

#include "connect/connector.h"
#include "connectors/database/cursor.h"
#include "db/session.h"

namespace tablecast::connect::sql {

// Completes a connector that has its type, fields and `validate`, as a source that reads through `driver`.
Connector as_source(Connector connector, const Driver& driver, const SourceDialect& dialect);

}  // namespace tablecast::connect::sql
