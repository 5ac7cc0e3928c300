#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dataset/schema/object_schema.h"

namespace tablecast::dataset {

// Where a location's log has been read to.
struct LogPosition {
  std::string tables;   // A hash of the schemas' names, as of the last snapshot.
  std::string columns;  // Likewise, of their columns.
  // Where the outbox was left. It goes on from there when capture ends, so that none of its entries comes twice.
  std::string outbox;
  std::string log;

  static LogPosition of(const ObjectSchemas& schemas);
  // Nothing for a position of the outbox.
  static std::optional<LogPosition> parse(std::string_view text);
  std::string text() const;
};

}  // namespace tablecast::dataset
