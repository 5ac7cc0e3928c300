// The source and the destination for files in a folder on the server's machine, and the storage beneath them.
#pragma once

#include <memory>

#include "connectors/files/storage.h"

namespace tablecast::connect {

Connector local_file_source();
Connector local_file_destination();

// The folder `base_path`. Links are followed only while they stay inside it, and never into the data folder.
std::unique_ptr<Storage> open_local_storage(const Session& session);

// `path`, which is absolute, or else the last folder on the way to it that exists.
Path nearest_existing(Path path);

}  // namespace tablecast::connect
