// Any SQLite file as it stood at one moment, on a read-only connection of its own. Its writers go on meanwhile, but
// their write-ahead log grows until the snapshot ends.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/ids.h"
#include "model/scan.h"

struct sqlite3;

namespace tablecast::catalog {

// For one thread. Errors hold SQLite's message alone.
class Snapshot {
 public:
  using Row = std::span<const std::string>;  // Each value as text or bytes. Null is empty.

  explicit Snapshot(const Path& file);

  void each(const std::string& query, const std::function<void(Row)>& visit) const;
  // Writes a database that needs no other file beside it. It is not synced. `check_cancel` is called often, and may
  // throw.
  void copy_to(const Path& target, const std::function<void()>& check_cancel) const;
  // Reads every page, and throws for the first fault in the file's structure.
  void check_integrity() const;
  bool has_tables() const;

 private:
  std::shared_ptr<sqlite3> handle_;
};

// The rest is for a snapshot of the catalog, which may be damaged.

FolderId folder_of(const Snapshot& catalog);

// The store's files that some version needs.
std::vector<DataFile> needed_files(const Snapshot& catalog);

// Each file that the catalog itself holds, with its bytes if it is inlined and its spans if it is packed.
void each_content(const Snapshot& catalog, const std::function<void(const DataFile&, const std::string&)>& visit);

struct SealedConnection {
  std::string collection;  // "project/name"
  std::string type;
  std::string fields;
};

// The present one of each collection.
std::vector<SealedConnection> sealed_connections(const Snapshot& catalog);

struct AffectedVersion {
  std::string project;
  std::string table;  // "collection/name". Empty for the rows that `function` keeps for itself.
  std::string function;
  std::string id;
  std::int64_t number = 0;
};

// Which versions cannot be read without a file. A version needs its own files, its parents', and their sources.
class FileDependents {
 public:
  explicit FileDependents(const Snapshot& catalog);

  // Newest first, and without the expired.
  std::vector<AffectedVersion> of(const std::string& file);

 private:
  std::map<std::int64_t, AffectedVersion> kept_;
  std::map<std::int64_t, std::vector<std::int64_t>> children_;
  std::map<std::string, std::vector<std::int64_t>> holders_;
  std::map<std::string, std::vector<std::string>> packed_on_;
};

}  // namespace tablecast::catalog
