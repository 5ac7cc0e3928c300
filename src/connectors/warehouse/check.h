#pragma once

#include <string>

#include "connectors/warehouse/warehouse.h"

namespace tablecast::connect::warehouse {

// As Connector::check. It tries the ledger and stages a row. No warehouse rolls DDL back, so it works under names of
// its own, and removes them even if it fails or is stopped.
std::string check_connection(const Service& service, const Session& session);

}  // namespace tablecast::connect::warehouse
