#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "base/files.h"
#include "model/scan.h"

namespace tablecast::store {

// The same rows in fewer files, once enough small ones have gathered at the end; otherwise nothing. A file is merged
// only with at least half as many rows after it, so a row is rewritten a logarithmic number of times however long a
// table is appended to, and a large file never for a small batch.
std::optional<std::vector<DataFile>> compact(const Scan& scan, const ScratchFolder& scratch,
                                             const std::stop_token& stop);

}  // namespace tablecast::store
