// A user's SQLite file. Errors are those of db::SqlSession.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include <sqlite3.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/retry.h"
#include "value/value.h"

namespace tablecast::db::sqlite {

class Database {
 public:
  // A writable file is created if it is missing. No statement can reach any other file.
  Database(const Path& path, bool writable, std::stop_token stop);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  sqlite3* handle() const { return handle_.get(); }
  // Throws unless `status` is a success.
  void check(int status) const;

 private:
  static int wait_for_lock(void* database, int tries);

  std::stop_token stop_;
  Retry lock_waits_{{.first = std::chrono::milliseconds(1),
                     .longest = std::chrono::milliseconds(20),
                     .growth = 1.5,
                     .patience = std::chrono::seconds(limits::database_lock_seconds)}};
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close_v2};
};

class Statement {
 public:
  Statement(const Database& database, const std::string& text);

  sqlite3_stmt* handle() const { return handle_.get(); }
  // Starts over with these values, whose text must stay valid meanwhile.
  void bind(Row values);
  // False at the end.
  bool step();
  Value value(int column) const;

 private:
  int bind_one(int position, const Value& value);

  const Database& database_;
  Arena arena_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace tablecast::db::sqlite
