// Files land exactly once by being staged first. The intent, recorded when all are whole and durable, is the point of
// no return: from then on the only way is forward, so settling a delivery means finishing it.
#pragma once

#include <memory>

#include "connect/destination.h"
#include "connectors/files/storage.h"

namespace tablecast::connect {

// The destination that writes files to any storage.
std::unique_ptr<Destination> make_file_destination(const JsonObject& options, OpenStorage open);

}  // namespace tablecast::connect
