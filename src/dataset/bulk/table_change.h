#pragma once

#include "dataset/bulk/staged_rows.h"
#include "dataset/location/writing.h"

namespace tablecast::dataset::bulk {

// Applies staged rows to their schema's table in a few statements, and tells the feed. They must have been staged on
// the writing's own connection.
Counts change_table(Writing& writing, const StagedRows& staged);

}  // namespace tablecast::dataset::bulk
