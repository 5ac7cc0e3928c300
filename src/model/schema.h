// The logical schema of a table, from the closed list of types that a version may hold.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace tablecast {

inline constexpr int most_decimal_digits = 38;

enum class TypeKind {
  null,  // Every value is null, and nothing says what else it could be.
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  decimal,
  string,
  binary,
  date,
  time,  // Whole microseconds, before 24:00.
  timestamp,
  duration,
  list,
  structure,
};

enum class TimeUnit { milli, micro, nano };

struct Column;

struct ColumnType {
  TypeKind kind = TypeKind::null;
  int precision = 0;                // decimal
  int scale = 0;                    // decimal
  TimeUnit unit = TimeUnit::micro;  // timestamp, duration
  std::string zone;                 // timestamp: "" for a wall-clock time, else "UTC" or an IANA name.
  std::vector<Column> children;     // list: one, named "item". structure: its fields.

  bool operator==(const ColumnType&) const;
};

// Any column may hold nulls.
struct Column {
  std::string name;
  ColumnType type;

  bool operator==(const Column&) const = default;
};

using Schema = std::vector<Column>;

// "int64", "decimal(10,2)", "timestamp[us, UTC]", "list<string>", "struct<a: int64>"
std::string to_string(const ColumnType& type);

// Refuses empty names, and names that differ only in case, which SQL engines confuse.
void check_column_names(const Schema& schema);

// The forms in docs/worker-protocol.md, which the catalog also stores.
Json to_json(const ColumnType& type);
Json to_json(const Schema& schema);
ColumnType column_type_from_json(const JsonObject& json);
Schema schema_from_json(const Json& json);

}  // namespace tablecast
