// A table that keeps a row for each state of each key, with the times between which it was the present one.
#pragma once

#include "base/clock.h"
#include "versions/table_writer.h"

namespace tablecast::versions {

// Those of such a table, if its present rows have `keys`.
Keys history_keys(Keys keys);

// Those rows of a history, without their times, in a new file. Of any other table, all its rows.
Scan present_rows(const Scan& table, const diff::Workspace& workspace);

// What makes `history` have the rows `present` from `time` on. `change` is how they differ from its present rows, if
// that is known. A `history` with no columns, or with no times, is begun afresh.
TableUpdate record_history(Scan history, const Scan& present, std::optional<diff::RowExchange> change, const Keys& keys,
                           Timestamp time, diff::RowFinder& finder, const diff::Workspace& workspace);

}  // namespace tablecast::versions
