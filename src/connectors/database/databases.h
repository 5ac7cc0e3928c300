// The sources and destinations of the databases: the shared ones, each given a back end's driver and dialects.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector mysql_source();
Connector mysql_destination();
Connector postgres_source();
Connector postgres_destination();
Connector sqlite_source();
Connector sqlite_destination();

}  // namespace tablecast::connect
