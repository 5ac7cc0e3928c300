#pragma once

#include <memory>

#include "connect/file/storage.h"
#include "connect/source.h"

namespace tablecast::connect {

// The source that reads files from any storage.
std::unique_ptr<Source> make_file_source(const JsonObject& options, OpenStorage open);

}  // namespace tablecast::connect
