#include "catalog/snapshot.h"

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

void Snapshot::copy_to(const Path& target, const std::function<void()>& go_on) const {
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
    for (; result == SQLITE_OK; go_on()) result = sqlite3_backup_step(backup.get(), pages_per_step);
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

}  // namespace tablecast::catalog
