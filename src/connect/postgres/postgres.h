#pragma once

#include "connect/connector.h"
#include "connect/sql/session.h"

namespace tablecast::connect {

sql::Driver postgres_driver();
Connector postgres_source();
Connector postgres_stream_source();
Connector postgres_destination();

}  // namespace tablecast::connect
