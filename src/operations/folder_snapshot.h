// All that a data folder holds, as of one moment.
//
// The catalog, the event log and each embedded dataset commit apart, and each has rules about how far the others may
// be ahead: a dataset trims its outbox once the catalog has the rows, and a bulk transaction notes its outcome in the
// event log before its dataset commits. No order of copying one after another keeps all of them. But the server
// recovers from a kill at any instant, so this is of one instant: commits to the catalog and the event log wait while a
// snapshot of each file is opened. Datasets know nothing of each other, so their writers need not wait at all.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalog/snapshot.h"
#include "model/home.h"
#include "model/scan.h"

namespace tablecast::engine {
class DataFolder;
}
namespace tablecast::events {
class Topics;
}

namespace tablecast::operations {

// Files are named by their paths within the data folder.
struct FolderSnapshot {
  std::map<std::string, catalog::Snapshot> databases;
  std::map<std::string, std::string> unreadable;  // The SQLite files that are missing from those, and why.
  std::vector<DataFile> files;                    // Of the store, that some version needs.
  Pin pin;
};

FolderSnapshot snapshot_of(engine::DataFolder& data, events::Topics& topics);
// Of a folder that no server is using, or a backup.
FolderSnapshot snapshot_of(const Home& home);

std::string name_within(const Home& home, const Path& file);
// Those of the key, the token and the settings that exist. Each is replaced as a whole, if ever.
std::vector<Path> small_files(const Home& home);

}  // namespace tablecast::operations
