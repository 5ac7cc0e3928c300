#pragma once

#include <memory>

#include "connect/source.h"
#include "connectors/files/storage.h"

namespace tablecast::connect {

// The source that reads files from any storage.
std::unique_ptr<Source> make_file_source(const JsonObject& options, OpenStorage open);

}  // namespace tablecast::connect
