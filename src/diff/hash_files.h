// What is kept beside the store about its large files, so that they need not be decoded again: their rows' hashes for
// diffs, and the indexes and column copies of row_finder.h.
//
// It is only a cache. Any of it may be deleted at any time, and the least recently used is, past a budget.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::diff {

// The path of the entry `name` for a file of the store. If there is none yet, or not of `bytes`, `write` makes it at
// the path that it is given. For a file that is not in the store yet, it is made in the scratch folder each time.
Path cached_file(const DataFile& data, std::string_view name, std::optional<std::int64_t> bytes,
                 const std::function<void(const Path&)>& write, const Workspace& workspace);

// Removes the entries of these files of the store in `folder`.
void forget_files(const Path& folder, const std::vector<std::string>& names);
void forget_all_files(const Path& folder);

// Makes the row hashes that a diff of this frame would make, but downloads nothing for that.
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
