#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector sqlite_source();
Connector sqlite_destination();

}  // namespace tablecast::connect
