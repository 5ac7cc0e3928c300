// The source and the destination that all SQL databases share. A source runs a user's queries, and a destination writes
// frames to tables.
#pragma once

#include "connect/connector.h"
#include "db/session.h"
#include "db/source_dialect.h"
#include "db/write_dialect.h"

namespace tablecast::connect::database {

// Completes a connector that has its type, fields and `validate`, as a source that reads through `driver`.
Connector as_source(Connector connector, const db::Driver& driver, const db::SourceDialect& dialect);

// Completes a connector that has its type, fields and `validate`, as a destination that writes through `driver`.
Connector as_destination(Connector connector, const db::Driver& driver, const db::MakeWriteDialect& make_dialect);

}  // namespace tablecast::connect::database
