// Most changes leave most rows as they were, and in the same order. Walking both frames' row hashes side by side then
// finds the few others, with no partitioning and no decoding.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::query {

// The rows of each frame that have no equal in the other, in order.
struct UnmatchedRows {
  std::vector<std::int64_t> old;
  std::vector<std::int64_t> current;
};

// For frames of one schema, with no deletions. Nothing if too many rows are out of step.
std::optional<UnmatchedRows> align(const Scan& old, const Scan& current, const Workspace& workspace);

}  // namespace tablecast::query
