#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector postgres_source();
Connector postgres_destination();

}  // namespace tablecast::connect
