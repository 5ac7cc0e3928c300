// The options that a user gives a database or warehouse destination: which tables to write, and how.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "db/table_name.h"

namespace tablecast::db {

enum class WriteMode { append, replace, merge, sync };

// How one slot is written.
struct Target {
  TableName table;
  WriteMode mode = WriteMode::append;
  bool may_evolve = false;
  std::vector<std::string> keys;         // merge, sync
  std::optional<std::string> op_column;  // merge: with none, every row is an upsert.
};

struct DestinationOptions {
  std::vector<Target> targets;
  bool transactional = true;

  using NameParser = TableName (*)(std::string_view);
  static DestinationOptions parse(const JsonObject& options, NameParser parse_name = TableName::parse);

  // As in Destination.
  bool accumulates() const;
  std::vector<std::string> sync_keys(std::size_t slot) const;
};

}  // namespace tablecast::db
