// What a database column can hold, in terms that all dialects share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "value/value.h"

namespace tablecast::db {

enum class Family {
  boolean,
  integer,
  float32,
  float64,
  decimal,
  text,
  binary,
  date,
  time,
  timestamp,
  interval,
  json,
  uuid,
  label,      // One of `labels`.
  label_set,  // Some of `labels`, in their order, with commas between.
  array,
  record,
  any,      // Keeps each value as it comes.
  numeric,  // The same, but turns text that looks like a number into one.
  other,    // Only the database can read its text.
};

struct SqlColumn;

struct SqlType {
  Family family = Family::text;
  std::string name;      // As DDL spells it.
  std::uint32_t id = 0;  // The dialect's own code for it.

  // Integers; days of a date; seconds of a timestamp or an interval.
  Int128 lowest = INT64_MIN;
  Int128 highest = INT64_MAX;
  // Of a decimal, and of a float that rounds to `scale`. None for no limit.
  std::optional<int> precision;
  int scale = 0;
  int second_digits = 9;
  std::int64_t seconds_step = 1;  // 60 for INTERVAL MINUTE.
  bool zoned = false;

  std::int64_t most_characters = INT64_MAX;
  std::int64_t most_bytes = INT64_MAX;
  bool padded = false;  // CHAR(n) and BINARY(n).

  bool holds_nan = true;
  bool holds_infinity = true;
  bool holds_nul = true;           // U+0000 in text.
  bool holds_long_numbers = true;  // In JSON, numbers that are neither 64-bit integers nor doubles.

  char json_opening = 0;  // The bracket that JSON must open with, if the column holds only arrays or only objects.
  std::vector<std::string> labels;
  std::vector<SqlColumn> children;  // array: one. record: its fields.
};

struct SqlColumn {
  std::string name;
  SqlType type;
  std::string collation;
  bool nullable = true;
  bool has_default = false;
  bool generated = false;
  bool insert_only = false;     // An identity that no UPDATE may set.
  bool updates_itself = false;  // To the present time, in an UPDATE that does not set it.
  std::string attributes;       // For DDL, after the type.
  bool follows_scale = false;   // See WriteDialect::open_scale.
};

SqlType integer_type(int bits, bool is_signed);

// The type that would hold exactly the values of `type`. It has no name: see SqlSession::new_column.
SqlType ideal_type(const ColumnType& type);

// An ideal type that holds all that `type` does, and comes closer to holding `value`, a value of `source`.
// Past 2^53 a double does not hold all that an integer does; the caller checks for that.
std::optional<SqlType> wider_type(const SqlType& type, const ColumnType& source, const Value& value);

}  // namespace tablecast::db
