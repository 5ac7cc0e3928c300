#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector bigquery_destination();

}  // namespace tablecast::connect
