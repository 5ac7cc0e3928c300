#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector databricks_destination();

}  // namespace tablecast::connect
