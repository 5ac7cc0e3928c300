// What a function asks of the machine or cluster that runs it: its decorator's `resources` and `engine`.
#pragma once

#include <cstdint>
#include <optional>

#include "base/json.h"

namespace tablecast::workers {

struct Placement {
  std::optional<double> cpus;                // Reserved while it runs. Not a limit.
  std::optional<std::int64_t> memory_bytes;  // Its worker's limit, which a cluster also reserves.
  bool uses_ray_data = false;
};

// From the same JSON as parse_definition.
Placement parse_placement(const JsonObject& definition);

}  // namespace tablecast::workers
