// Whether two frames hold the same rows.
#pragma once

#include <span>
#include <string>

#include "diff/workspace.h"
#include "model/scan.h"
#include "store/parquet/batch.h"

namespace tablecast::diff {

// The algorithm's name, and the sum of the rows' 128-bit hashes: the same in any order, and not for a duplicate more.
// With the schema and the row count, this is a version's fingerprint.
std::string sum_of_rows(const Scan& scan, const Workspace& workspace);
std::string sum_of_rows(std::span<const store::Batch> batches);

// The same schema, and the same rows in the same order. It reads no further than the first difference.
bool is_identical(const Scan& a, const Scan& b, const Workspace& workspace);

}  // namespace tablecast::diff
