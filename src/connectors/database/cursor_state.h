// What an incremental query (see cursor.h) remembers from one successful run to the next.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/json.h"
#include "value/value.h"

namespace tablecast::connect::database {

// A value of the cursor's column, as the database gave it. Only the database knows how two of them sort.
struct CursorValue {
  enum class Kind : std::uint8_t { integer, real, decimal, date, moment, text };

  Kind kind = Kind::text;
  std::string text;

  // Nothing for a null, and for what has no place among other values, such as NaN.
  static std::optional<CursorValue> of(const Value& value);
  Value value() const;  // Points into this.
  bool is_time() const { return kind == Kind::date || kind == Kind::moment; }

  bool operator==(const CursorValue&) const = default;
};

// Where the cursor stood at some time. A row with a lower value was by then committed, or on its way.
struct Mark {
  Timestamp time;
  CursorValue value;
  // Unset until `lookback` has passed. Then the transactions that were open at that time and still are.
  std::optional<std::vector<std::string>> waits_for;
};

struct RowHash {
  std::uint64_t identity = 0;  // Of its keys and its cursor value.
  std::uint64_t content = 0;

  auto operator<=>(const RowHash&) const = default;
};

// Rows that the slot has had.
struct SeenRows {
  std::vector<std::string> identity_columns;
  std::vector<std::string> columns;
  std::vector<RowHash> hashes;  // Sorted.
};

// Rows of the window that were too many to remember. They lie from `first` to the floor.
struct CountedRows {
  std::optional<CursorValue> first;
  std::int64_t count = 0;
};

struct CursorState {
  std::string column;
  std::string origin;                // A hash of the query, and of the database that it ran in.
  std::optional<CursorValue> floor;  // The window is the rows above it, and those with no value.
  std::vector<Mark> marks;           // Oldest first.
  SeenRows seen;                     // Those of the window.
  std::optional<CountedRows> counted;
  // While the window is empty: the highest value, which lies below it, if there is any row.
  bool has_fallen = false;
  std::optional<CursorValue> fallen_to;

  static CursorState parse(const JsonObject& json);
  Json json() const;
};

}  // namespace tablecast::connect::database
