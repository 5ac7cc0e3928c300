// The settings that the engine itself follows. docs/server.md describes them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace tablecast::engine {

struct EngineSettings {
  int runs_per_connection = 8;
  std::int64_t inline_bytes = 64 << 10;       // A file up to this size goes in the catalog's own commit.
  std::chrono::seconds upkeep_interval{10};   // Zero leaves upkeep to `server gc`.
  std::optional<std::int64_t> reserve_bytes;  // Of free disk. If absent, it follows the disk's size.
};

}  // namespace tablecast::engine
