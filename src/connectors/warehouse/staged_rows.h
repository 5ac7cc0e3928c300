// Turns a frame into the Parquet files that are uploaded to a warehouse. For a merge it first finds the last row of
// each key, since a warehouse's MERGE fails on a repeated key, or inserts it twice.
#pragma once

#include <cstdint>
#include <vector>

#include "connect/connector.h"
#include "connectors/warehouse/warehouse.h"
#include "db/target_rows.h"

namespace tablecast::connect::warehouse {

// Which of a merge's rows count.
struct LastOps {
  // By row, from 0: whether it is the last for its key, and no later row empties the table.
  std::vector<bool> counts;
  bool empties_table = false;
  bool has_removals = false;  // Among the rows that count.
};

// Keys are compared as the table will hold them. It keeps one bit for each row in memory, and spills their hashes.
LastOps find_last_ops(const Session& session, const Scan& frame, const db::ColumnMap& map);

// Throws `invalid`, naming both, if two keys of the frame become one in the table's types, as the texts "2" and "2.0"
// do in a column of numbers. A key that a row has removed is free again.
void refuse_converging_keys(const Session& session, const Scan& frame, const db::ColumnMap& map);

// Checks each of a frame's rows, and writes them to scratch files as StagedRows has them. With `last`, only the rows
// that count are written.
Scan write_staged_rows(const Session& session, const Warehouse& warehouse, const Scan& frame, const db::ColumnMap& map,
                       const std::optional<LastOps>& last);

}  // namespace tablecast::connect::warehouse
