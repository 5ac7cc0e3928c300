// The destination that writes to BigQuery. Rows are staged in a table, by load jobs.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector bigquery_destination();

}  // namespace tablecast::connect
