// Sums of floats that do not depend on the order of the rows.
//
// Floating-point addition rounds at each step, so threads that share a sum would give another result on each run, and
// a sum that is kept up to date would drift. These keep every bit, and round once at the end.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

namespace tablecast::sql {

// Replaces sum(DOUBLE) and avg(DOUBLE).
void add_float_sums(duckdb::ExtensionLoader& loader);

}  // namespace tablecast::sql
