// Files in a folder on the server's machine.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector local_file_source();
Connector local_file_destination();

}  // namespace tablecast::connect
