// The catalog's side of garbage collection (gc). An expired version can no longer be read, but keeps its row, for
// lineage and for the versions built on it. A dead file is one that gc is about to delete.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "catalog/database.h"
#include "model/scan.h"

namespace tablecast::catalog {

// Returns how many versions it expired.
std::int64_t expire_versions(Database& database, TableKey table, std::int64_t before_number, Timestamp before_time,
                             const std::set<std::int64_t>& spared);
// Those of deleted tables, and the snapshots that no subscriber will compare with. Counts only the former.
std::int64_t expire_abandoned_versions(Database& database);

// What the versions that are not expired need of the store, directly or through their parents, at one moment.
struct FileUse {
  VersionKey newest;                      // Later versions are not counted.
  std::vector<VersionKey> unused_layers;  // Versions whose own files none needs.
  std::vector<std::string> unused_files;
  std::set<std::string> used_files;
};

// Reads all versions and files, so call it on a Reader.
FileUse survey_files(Database& database);
// Marks the unused files as dead, but for those that are pinned or that a later version has come to need.
void mark_dead_files(Database& database, const FileUse& use, const std::set<std::string>& pinned);
bool is_live_file(Database& database, const std::string& name);
bool has_live_files(Database& database);
std::vector<DataFile> live_files(Database& database);
// How many there are, and their bytes.
std::pair<std::int64_t, std::int64_t> live_file_totals(Database& database);
// Once the dead files are deleted.
void forget_dead_files(Database& database);

}  // namespace tablecast::catalog
