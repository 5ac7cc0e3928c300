// The destination that writes to Delta tables in Databricks. Rows are staged as files in a volume.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector databricks_destination();

}  // namespace tablecast::connect
