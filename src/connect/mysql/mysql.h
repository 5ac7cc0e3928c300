#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector mysql_source();
Connector mysql_destination();

}  // namespace tablecast::connect
