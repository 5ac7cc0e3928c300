// Sums a series of changes to a table into the rows that it removed and added in all.
//
// A frame is a sum of files: its added rows count for it, and its deleted rows against it. So changes net out by value
// alone, in any order, and two frames differ only by the files that they do not share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::diff {

// Two frames of one schema, with no deletions.
struct RowExchange {
  Scan removed;
  Scan added;

  std::int64_t rows() const { return removed.rows + added.rows; }
};

// What takes the rows of the layers `from` to those of `to`, by files alone. A row may be on both sides.
RowExchange exchange_between(const Schema& schema, std::span<const Layer> from, std::span<const Layer> to);

// Drops each row that is on both sides, once from each.
RowExchange cancel_out(const RowExchange& exchange, const Workspace& workspace);

// The same, for rows in memory.
void cancel_out(std::vector<store::Batch>& removed, std::vector<store::Batch>& added);

// For changes whose old rows may not be those that `table` holds: reads all of it, and lets the last change to each key
// decide. `is_added` says from which side each change in turn took its next row.
RowExchange settle_by_key(const Scan& table, const RowExchange& changes, const std::vector<bool>& is_added,
                          const std::vector<std::string>& keys, const Workspace& workspace);

}  // namespace tablecast::diff
