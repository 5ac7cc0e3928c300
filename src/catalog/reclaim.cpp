#include "catalog/reclaim.h"

namespace tablecast::catalog {
namespace {

std::int64_t changed_rows(Database& database) { return *database.value<std::int64_t>("SELECT changes()"); }

}  // namespace

std::int64_t expire_versions(Database& database, TableKey table, std::int64_t before_number, Timestamp before_time,
                             const std::set<std::int64_t>& spared) {
  std::string list = "[0";
  for (const auto number : spared) list += "," + std::to_string(number);
  database.execute(R"(UPDATE versions SET expired = 1
                      WHERE table_key = ? AND number < ? AND created < ? AND NOT expired
                        AND number NOT IN (SELECT value FROM json_each(?)))",
                   table, before_number, before_time, list + "]");
  return changed_rows(database);
}

std::int64_t expire_abandoned_versions(Database& database) {
  database.execute("DELETE FROM sync_bases WHERE function IN (SELECT key FROM functions WHERE deleted)");
  database.execute(R"(UPDATE versions SET expired = 1
                      WHERE table_key IS NULL AND NOT expired AND key NOT IN (SELECT snapshot FROM sync_bases)
                        AND (SELECT closed FROM runs WHERE key = run))");
  database.execute(
      "UPDATE versions SET expired = 1 WHERE table_key IN (SELECT key FROM tables WHERE deleted) AND NOT expired");
  return changed_rows(database);
}

void mark_dead_files(Database& database, const std::set<std::string>& pinned) {
  database.execute(R"(
    WITH RECURSIVE needed (key) AS (
      SELECT key FROM versions WHERE NOT expired
      UNION SELECT parent FROM versions JOIN needed USING (key) WHERE parent IS NOT NULL)
    DELETE FROM version_files WHERE version NOT IN needed)");
  database.execute("UPDATE files SET dead = 1 WHERE NOT dead AND key NOT IN (SELECT file FROM version_files)");
  for (const auto& name : pinned) database.execute("UPDATE files SET dead = 0 WHERE name = ? AND dead", name);
}

bool is_live_file(Database& database, const std::string& name) {
  return database.value<int>("SELECT 1 FROM files WHERE name = ? AND NOT dead", name).has_value();
}

bool has_live_files(Database& database) {
  return database.value<int>("SELECT 1 FROM files WHERE NOT dead").has_value();
}

std::vector<DataFile> live_files(Database& database) {
  std::vector<DataFile> files;
  for (Query row(database, "SELECT name, row_count, bytes, checksum FROM files WHERE NOT dead"); row.next();) {
    files.push_back(
        {row.read<std::string>(), row.read<std::int64_t>(), row.read<std::int64_t>(), row.read<std::string>()});
  }
  return files;
}

void forget_dead_files(Database& database) { database.execute("DELETE FROM files WHERE dead"); }

}  // namespace tablecast::catalog
