// Reads the rows of a query that are new or changed, each once.
//
// "Above the highest value so far" would lose a row that takes its value early and commits late. So each run reads a
// window, the rows above a floor, and leaves out those whose hashes it remembers. It also marks the highest value. The
// floor rises to just under a mark once `lookback` has passed, and the transactions that were open by then have ended.
//
// The database makes every comparison of two values, so that its collation and its indexes apply.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/database/cursor_state.h"
#include "db/source_dialect.h"

namespace tablecast::connect::database {

struct Cursor {
  std::string column;
  std::vector<std::string> keys;
  std::chrono::seconds lookback{};

  static Cursor parse(const JsonObject& json);
};

// Must be listed before the snapshot begins, so that the snapshot has the rows of any that is not here.
struct OpenTransactions {
  Timestamp time;
  std::vector<std::string> names;
  bool are_hidden = false;  // From this login.

  static OpenTransactions list(db::SqlSession& database, const db::CursorDialect& dialect);
};

// One run of one query.
class CursorRead {
 public:
  // Call before the snapshot begins. `origin` differs whenever the query or its database may be another.
  CursorRead(const Session& session, db::SqlSession& database, const db::CursorDialect& dialect, const Cursor& cursor,
             db::BoundQuery query, std::string origin, std::optional<CursorState> earlier,
             const OpenTransactions& open);

  // Call once, in the snapshot. Throws `invalid` rather than lose or repeat a row.
  CursorState read(db::RowSink& rows);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Entry {
    std::optional<CursorValue> value;
    bool is_passed = false;  // It is below `passed_`.
  };
  using Entries = std::vector<Entry>;
  class Statement;

  void pass_marks(const OpenTransactions& open);
  Entries highest(const std::optional<CursorValue>& floor, std::size_t limit);
  std::int64_t count_from(const std::optional<CursorValue>& first);
  void check_counted_rows();
  void check_order(const Entries& window);
  void check_fallen();
  bool note_uncommitted(const Entries& window);
  std::size_t first_window_size(const Entries& window, const CursorValue& newest) const;
  void raise_floor(const Entries& window, const CursorValue* newest);
  void add_mark(const CursorValue& newest);

  const Session& session_;
  db::SqlSession& database_;
  const db::CursorDialect& dialect_;
  const Cursor& cursor_;
  const db::BoundQuery query_;
  const std::string column_;  // As SQL spells it.
  CursorState state_;
  bool has_new_origin_ = false;
  bool has_open_work_ = false;
  std::optional<CursorValue> passed_;  // No lower value can still be on its way.
  Entries dirty_window_;
  std::vector<std::string> warnings_;
};

}  // namespace tablecast::connect::database
