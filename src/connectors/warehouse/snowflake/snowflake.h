// The destination that writes to Snowflake. Rows are staged in a table, through S3 or as bound values.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector snowflake_destination();

}  // namespace tablecast::connect
