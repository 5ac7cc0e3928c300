// The catalog's side of gc. An expired version keeps its row, for lineage and for the versions built on it.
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

// Marks as dead each file that is in no live version and not pinned.
void mark_dead_files(Database& database, const std::set<std::string>& pinned);
bool is_live_file(Database& database, const std::string& name);
bool has_live_files(Database& database);
std::vector<DataFile> live_files(Database& database);
// Once the dead files are deleted.
void forget_dead_files(Database& database);

}  // namespace tablecast::catalog
