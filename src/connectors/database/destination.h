#pragma once

#include "connect/connector.h"
#include "db/write_dialect.h"

namespace tablecast::connect::sql {

// Completes a connector that has its type, fields and `validate`, as a destination that writes through `driver`.
Connector as_destination(Connector connector, const Driver& driver, const MakeWriteDialect& make_dialect);

}  // namespace tablecast::connect::sql
