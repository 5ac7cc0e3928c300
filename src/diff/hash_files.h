// 64-bit hashes of the rows of large files, kept beside the store so that a diff need not decode those files again.
//
// They are only a cache. Any may be deleted at any time, and the least recently used are, past a budget.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::diff {

// Where those of a store's file are, if it has any.
Path hash_file_of(const Path& data_file);

// Makes those that a diff of this frame would make, but downloads nothing for that.
void prepare_hash_files(const Scan& scan, const Workspace& workspace);

// The rows of each frame that have no equal in the other, in order.
struct UnmatchedRows {
  std::vector<std::int64_t> old;
  std::vector<std::int64_t> current;
};

// Most changes leave most rows as they were, and in the same order. Walking both frames' hashes side by side then finds
// the few others. For frames of one schema, with no deletions. Nothing if too many rows are out of step.
std::optional<UnmatchedRows> align(const Scan& old, const Scan& current, const Workspace& workspace);

}  // namespace tablecast::diff
