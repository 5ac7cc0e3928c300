#pragma once

#include <cstdint>

namespace tablecast::sql {

// What one query may use.
struct SqlSettings {
  std::int64_t memory_bytes = 0;
  std::int64_t spill_bytes = 0;
  int seconds = 0;  // Unless its function has a timeout.
};

}  // namespace tablecast::sql
