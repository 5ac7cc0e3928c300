#include "catalog/snapshot.h"

#include <set>

#include <fcntl.h>
#include <sqlite3.h>

#include "base/error.h"
#include "base/text.h"

namespace tablecast::catalog {
namespace {

void check(sqlite3* handle, int result) {
  if (result == SQLITE_OK || result == SQLITE_DONE) return;
  throw Error(result == SQLITE_BUSY || result == SQLITE_FULL ? Code::unavailable : Code::invalid,
              sqlite3_errcode(handle) == result ? sqlite3_errmsg(handle) : sqlite3_errstr(result));
}

void run(sqlite3* handle, const char* script) {
  check(handle, sqlite3_exec(handle, script, nullptr, nullptr, nullptr));
}

std::shared_ptr<sqlite3> connect(const Path& file, int flags) {
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(file.c_str(), &opened, flags, nullptr);
  std::shared_ptr<sqlite3> handle(opened, sqlite3_close_v2);
  check(opened, result);
  return handle;
}

std::int64_t number(const std::string& text) { return parse_integer(text).value_or(0); }

// A backup, or a folder whose server is stopped, may not have been migrated.
bool is_first_format(const Snapshot& catalog) {
  bool is_first = false;
  catalog.each("PRAGMA user_version", [&](Snapshot::Row row) { is_first = row[0] == "1"; });
  return is_first;
}

}  // namespace

Snapshot::Snapshot(const Path& file) : handle_(connect(file, SQLITE_OPEN_READONLY)) {
  run(handle_.get(), "PRAGMA busy_timeout = 5000; BEGIN; SELECT count(*) FROM sqlite_schema");
}

void Snapshot::each(const std::string& query, const std::function<void(Row)>& visit) const {
  sqlite3_stmt* prepared = nullptr;
  check(handle_.get(), sqlite3_prepare_v2(handle_.get(), query.c_str(), -1, &prepared, nullptr));
  const std::shared_ptr<sqlite3_stmt> statement(prepared, sqlite3_finalize);
  std::vector<std::string> row(sqlite3_column_count(prepared));
  int result = sqlite3_step(prepared);
  for (; result == SQLITE_ROW; result = sqlite3_step(prepared)) {
    for (int i = 0; i < std::ssize(row); ++i) {
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, i));
      row[i].assign(bytes == nullptr ? "" : bytes, sqlite3_column_bytes(prepared, i));
    }
    visit(row);
  }
  check(handle_.get(), result);
}

void Snapshot::copy_to(const Path& target, const std::function<void()>& check_cancel) const {
  constexpr int pages_per_step = 2'048;
  open_file(target, O_WRONLY | O_CREAT | O_EXCL, 0600);
  const auto copy = connect(target, SQLITE_OPEN_READWRITE);
  run(copy.get(), "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  {
    // Every step reads within the open transaction, so other writers never make it start over.
    const std::shared_ptr<sqlite3_backup> backup(sqlite3_backup_init(copy.get(), "main", handle_.get(), "main"),
                                                 sqlite3_backup_finish);
    if (!backup) check(copy.get(), sqlite3_errcode(copy.get()));
    int result = SQLITE_OK;
    for (; result == SQLITE_OK; check_cancel()) result = sqlite3_backup_step(backup.get(), pages_per_step);
    check(copy.get(), result);
  }
  // It has taken over the source's WAL mode, in which even a reader would put files beside it.
  run(connect(target, SQLITE_OPEN_READWRITE).get(), "PRAGMA journal_mode = DELETE");
}

void Snapshot::check_integrity() const {
  each("PRAGMA integrity_check(1)", [](Row row) {
    if (row[0] != "ok") throw Error(Code::invalid, std::string(split(trim(row[0]), "\n").back()));
  });
}

bool Snapshot::has_tables() const {
  bool found = false;
  each("SELECT 1 FROM sqlite_schema LIMIT 1", [&](Row) { found = true; });
  return found;
}

FolderId folder_of(const Snapshot& catalog) {
  FolderId folder;
  catalog.each("SELECT id FROM folder", [&](Snapshot::Row row) { folder.text = row[0]; });
  return folder;
}

std::vector<DataFile> needed_files(const Snapshot& catalog) {
  std::vector<DataFile> files;
  catalog.each(is_first_format(catalog)
                   ? "SELECT name, bytes, checksum FROM files WHERE key IN (SELECT file FROM version_files)"
                   : "SELECT name, bytes, checksum FROM files WHERE form = 0",
               [&](Snapshot::Row row) {
                 if (row[0].contains('/')) fail(Code::invalid, "It names a file outside the store");
                 files.push_back({row[0], 0, number(row[1]), row[2]});
               });
  return files;
}

void each_content(const Snapshot& catalog, const std::function<void(const DataFile&, const std::string&)>& visit) {
  if (is_first_format(catalog)) return;
  catalog.each(R"(SELECT f.name, f.row_count, f.bytes, f.checksum, f.form, c.bytes
                  FROM files f LEFT JOIN file_contents c ON c.file = f.key
                  WHERE f.form != 0 AND f.key NOT IN (SELECT file FROM file_sources WHERE ordinal < 0))",
               [&](Snapshot::Row row) {
                 const auto form = static_cast<DataFile::Form>(number(row[4]));
                 visit({row[0], number(row[1]), number(row[2]), row[3], nullptr, form}, row[5]);
               });
}

std::vector<SealedConnection> sealed_connections(const Snapshot& catalog) {
  std::vector<SealedConnection> connections;
  catalog.each(R"(SELECT p.name || '/' || c.name, n.type, n.sealed_fields
                  FROM collections c JOIN projects p ON p.key = c.project
                  JOIN connections n ON n.key = (SELECT max(key) FROM connections WHERE collection = c.key)
                  WHERE NOT c.deleted AND NOT p.deleted AND n.type != '')",
               [&](Snapshot::Row row) { connections.push_back({row[0], row[1], row[2]}); });
  return connections;
}

FileDependents::FileDependents(const Snapshot& catalog) {
  catalog.each(R"(SELECT v.key, v.parent, v.expired, p.name, c.name || '/' || t.name, c.name || '/' || f.name, v.id,
                         v.number
                  FROM versions v LEFT JOIN runs r ON r.key = v.run LEFT JOIN functions f ON f.key = r.function
                  LEFT JOIN tables t ON t.key = v.table_key
                  LEFT JOIN collections c ON c.key = coalesce(t.collection, f.collection)
                  LEFT JOIN projects p ON p.key = c.project)",
               [&](Snapshot::Row row) {
                 if (!row[1].empty()) children_[number(row[1])].push_back(number(row[0]));
                 if (row[2] == "0") kept_[number(row[0])] = {row[3], row[4], row[5], row[6], number(row[7])};
               });
  catalog.each("SELECT name, version FROM version_files JOIN files ON key = file",
               [&](Snapshot::Row row) { holders_[row[0]].push_back(number(row[1])); });
  if (is_first_format(catalog)) return;
  catalog.each("SELECT s.name, f.name FROM file_sources JOIN files s ON s.key = source JOIN files f ON f.key = file",
               [&](Snapshot::Row row) { packed_on_[row[0]].push_back(row[1]); });
}

std::vector<AffectedVersion> FileDependents::of(const std::string& file) {
  std::set<std::int64_t, std::greater<>> reached;
  std::vector<std::int64_t> pending;
  std::set<std::string> seen{file};
  for (std::vector files{file}; !files.empty();) {
    const auto name = std::move(files.back());
    files.pop_back();
    pending.append_range(holders_[name]);
    for (const auto& packed : packed_on_[name]) {
      if (seen.insert(packed).second) files.push_back(packed);
    }
  }
  while (!pending.empty()) {
    const auto version = pending.back();
    pending.pop_back();
    if (reached.insert(version).second) pending.append_range(children_[version]);
  }
  std::vector<AffectedVersion> affected;
  for (const auto version : reached) {
    if (kept_.contains(version)) affected.push_back(kept_[version]);
  }
  return affected;
}

}  // namespace tablecast::catalog
