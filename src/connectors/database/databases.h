// The database sources and destinations that the registry offers. Each joins the shared code to one database's driver
// and dialects, and this is the only place in the folder that names one.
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
