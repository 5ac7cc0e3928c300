// The Statement Execution API. It has no idempotency key, so a statement that writes is sent again only after the
// service has said that it did nothing.
#pragma once

#include <string>

#include "connectors/warehouse/databricks/workspace.h"

namespace tablecast::connect::databricks {

enum class Effect { reads, writes };

// Waits for the statement, and returns its rows. One that writes has a row of counts, or none.
sql::TextRows run_statement(Workspace& workspace, const std::string& statement, Effect effect);

}  // namespace tablecast::connect::databricks
