#pragma once

#include "connect/connector.h"
#include "connect/sql/session.h"

namespace tablecast::connect {

sql::Driver mysql_driver();
Connector mysql_source();
Connector mysql_destination();
Connector mysql_stream_source();

}  // namespace tablecast::connect
