// Sums of floats that do not depend on the order of the rows.
//
// Floating-point addition rounds at each step, so threads that share a sum would give another result on each run, and
// a sum that is kept up to date would drift. These keep every bit, and round once at the end.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

namespace tablecast::sql {

// Replaces sum(DOUBLE) and avg(DOUBLE). For totals that are kept up to date, it adds:
//
//   tablecast_float_total(x)                 an aggregate: the exact sum and the count, as bytes
//   tablecast_float_totals(total, sign)      an aggregate: such totals added up, or taken away for -1
//   tablecast_float_value(total, is_average) what sum or avg gives
//   tablecast_average(sum, count, is_small)  what avg gives for exact numbers, which are small if of 16 bits
void add_float_sums(duckdb::ExtensionLoader& loader);

}  // namespace tablecast::sql
