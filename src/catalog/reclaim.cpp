#include "catalog/reclaim.h"

namespace tablecast::catalog {
namespace {

std::int64_t changed_rows(Database& database) { return *database.value<std::int64_t>("SELECT changes()"); }

VersionKey read_key(Query& row) { return row.read<VersionKey>(); }

// Gives `query` the table `needed`: the versions after the parameter that are not expired, with their ancestors. The
// `+` keeps SQLite on the range of keys, and off the index of all that are not expired.
std::string with_needed(std::string_view query) {
  return std::string(R"(WITH RECURSIVE needed (key) AS (
    SELECT key FROM versions WHERE key > ? AND NOT +expired
    UNION SELECT parent FROM versions JOIN needed USING (key) WHERE parent IS NOT NULL) )")
      .append(query);
}

}  // namespace

std::int64_t expire_versions(Database& database, TableKey table, std::int64_t before_number, Timestamp before_time,
                             const std::set<std::int64_t>& spared) {
  std::string list = "[0";
  for (const auto number : spared) list += "," + std::to_string(number);
  database.execute(R"(UPDATE versions SET expired = 1
                      WHERE table_key = ? AND number < ? AND created < ? AND NOT expired
                        AND number NOT IN (SELECT value FROM json_each(?))
                        AND key NOT IN (SELECT snapshot FROM sync_bases))",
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

FileUse survey_files(Database& database) {
  FileUse use{database.value<VersionKey>("SELECT max(key) FROM versions").value_or(VersionKey{})};
  use.unused_layers = database.rows(
      read_key, with_needed("SELECT DISTINCT version FROM version_files WHERE version NOT IN needed"), VersionKey{});
  Query row(database, with_needed(R"(SELECT key IN (SELECT file FROM version_files WHERE version IN needed), name
                                     FROM files WHERE NOT dead)"),
            VersionKey{});
  while (row.next()) {
    if (row.read<bool>()) {
      use.used_files.insert(row.read<std::string>());
    } else {
      use.unused_files.push_back(row.read<std::string>());
    }
  }
  return use;
}

void mark_dead_files(Database& database, const FileUse& use, const std::set<std::string>& pinned) {
  // An expired version never comes back, so only newer ones can need more than the survey found.
  const auto keys = database.rows(read_key, with_needed("SELECT key FROM needed"), use.newest);
  const std::set<VersionKey> newly_needed(keys.begin(), keys.end());
  for (const auto version : use.unused_layers) {
    if (!newly_needed.contains(version)) database.execute("DELETE FROM version_files WHERE version = ?", version);
  }
  for (const auto& name : use.unused_files) {
    database.execute(
        "UPDATE files SET dead = 1 WHERE name = ? AND NOT EXISTS (SELECT 1 FROM version_files WHERE file = files.key)",
        name);
  }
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

std::pair<std::int64_t, std::int64_t> live_file_totals(Database& database) {
  Query row(database, "SELECT count(*), sum(bytes) FROM files WHERE NOT dead");
  row.next();
  return {row.read<std::int64_t>(), row.read<std::int64_t>()};
}

void forget_dead_files(Database& database) { database.execute("DELETE FROM files WHERE dead"); }

}  // namespace tablecast::catalog
