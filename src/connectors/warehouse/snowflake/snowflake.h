#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector snowflake_destination();

}  // namespace tablecast::connect
