// Copies some or all of a frame's rows into a new file.
#pragma once

#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::diff {

// The marked rows, in order, as a frame with no deletions. It shares the files of `scan` if that is all of them.
Scan pick_rows(const Scan& scan, const std::vector<bool>& marks, const Workspace& workspace);

// All the rows, in one new file.
Scan copy_rows(const Scan& scan, const Workspace& workspace);

}  // namespace tablecast::diff
