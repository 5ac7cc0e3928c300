#pragma once

#include <string_view>
#include <vector>

#include "connect/connector.h"

namespace tablecast::connect {

std::vector<Connector> all_connectors();

// Throws `invalid`, suggesting the nearest type.
Connector find_connector(std::string_view type);

}  // namespace tablecast::connect
