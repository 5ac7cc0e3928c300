#include "db/sqlite/database.h"

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "db/session.h"
#include "value/convert.h"
#include "value/value_text.h"

namespace tablecast::db::sqlite {

namespace {

// As SQLite's own functions and Python write it, so that the three compare as text.
std::string_view moment_text(const Moment& moment, Arena& arena) {
  auto& text = arena.new_text();
  append_text(text, moment);
  std::ranges::replace(text, 'T', ' ');
  if (moment.ticks.nanos != 0 && moment.ticks.nanos % 1'000'000 == 0) text.insert(text.find('.') + 4, "000");
  return text;
}

// A null pointer would bind NULL.
const char* start_of(std::string_view text) { return text.empty() ? "" : &text.front(); }

}  // namespace

Database::Database(const Path& path, bool writable, std::stop_token stop) : stop_(std::move(stop)) {
  const int access = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &opened, access | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, nullptr);
  handle_.reset(opened);
  check(status);
  sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_FKEY, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
  sqlite3_busy_handler(opened, wait_for_lock, this);
  constexpr int steps_between_checks = 10'000;
  const auto is_stopped = [](void* token) { return static_cast<std::stop_token*>(token)->stop_requested() ? 1 : 0; };
  sqlite3_progress_handler(opened, steps_between_checks, is_stopped, &stop_);
}

int Database::wait_for_lock(void* database, int tries) {
  auto& self = *static_cast<Database*>(database);
  if (tries == 0) self.lock_waits_.reset();
  const auto pause = self.lock_waits_.next_pause();
  return pause && sleep_unless_stopped(*pause, self.stop_) ? 1 : 0;
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  connect::throw_if_stopped(stop_);
  // SQLite calls a file corrupt also when the disk fails one read of it.
  constexpr std::array passing{SQLITE_BUSY, SQLITE_LOCKED,   SQLITE_NOMEM,  SQLITE_IOERR,
                               SQLITE_FULL, SQLITE_PROTOCOL, SQLITE_CORRUPT};
  const bool is_duplicate = status == SQLITE_CONSTRAINT_PRIMARYKEY || status == SQLITE_CONSTRAINT_UNIQUE;
  throw SqlError(std::ranges::contains(passing, status & 0xFF) ? Code::unavailable : Code::invalid,
                 is_duplicate ? SqlError::Cause::duplicate_key : SqlError::Cause::other, sqlite3_errmsg(handle()));
}

Statement::Statement(const Database& database, const std::string& text) : database_(database) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle(), text.c_str(), -1, &prepared, nullptr));
  handle_.reset(prepared);
}

void Statement::bind(Row values) {
  sqlite3_reset(handle());
  arena_.clear();
  for (int i = 0; i < std::ssize(values); ++i) database_.check(bind_one(i + 1, values[i]));
}

int Statement::bind_one(int position, const Value& value) {
  if (value.is_null()) return sqlite3_bind_null(handle(), position);
  if (value.as<Integer>() || value.as<bool>()) {
    return sqlite3_bind_int64(handle(), position,
                              static_cast<std::int64_t>(to_integer(value, INT64_MIN, INT64_MAX, arena_)));
  }
  if (value.as<double>() || value.as<float>()) return sqlite3_bind_double(handle(), position, to_double(value, arena_));
  if (const auto* blob = value.as<Bytes>()) {
    return sqlite3_bind_blob64(handle(), position, start_of(blob->bytes), blob->bytes.size(), SQLITE_STATIC);
  }
  const auto text = value.as<Moment>() ? moment_text(*value.as<Moment>(), arena_) : to_text(value, arena_);
  return sqlite3_bind_text64(handle(), position, start_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

bool Statement::step() {
  const int status = sqlite3_step(handle());
  database_.check(status);
  return status == SQLITE_ROW;
}

Value Statement::value(int column) const {
  const auto view = [&](const void* start) {
    return std::string_view(static_cast<const char*>(start), sqlite3_column_bytes(handle(), column));
  };
  switch (sqlite3_column_type(handle(), column)) {
    case SQLITE_INTEGER: return Integer{sqlite3_column_int64(handle(), column)};
    case SQLITE_FLOAT: return sqlite3_column_double(handle(), column);
    case SQLITE_TEXT: return Text{view(sqlite3_column_text(handle(), column))};
    case SQLITE_BLOB: return Bytes{view(sqlite3_column_blob(handle(), column))};
    default: return Null{};
  }
}

}  // namespace tablecast::db::sqlite
