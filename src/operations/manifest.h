// `backup.json`, which makes a folder a backup. It lists every file but the store's, which the catalog lists.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "model/home.h"
#include "model/scan.h"

namespace tablecast::operations {

struct Manifest {
  Timestamp taken;
  std::vector<DataFile> files;  // Each `uri` is a path within the backup.
};

Path manifest_file(const Home& backup);
void write_manifest(const Home& backup, const Manifest& manifest);
// Throws `not_found` if there is no such folder, and `invalid` unless it has a sound manifest of a known format.
Manifest read_manifest(const Home& backup);

}  // namespace tablecast::operations
