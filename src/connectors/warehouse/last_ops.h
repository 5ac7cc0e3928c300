// Which of a merge's rows count. A warehouse's MERGE fails on a repeated key, or inserts it twice.
#pragma once

#include <cstdint>
#include <vector>

#include "connect/connector.h"
#include "db/target_rows.h"

namespace tablecast::connect::warehouse {

struct LastOps {
  // By row, from 0: whether it is the last for its key, and no later row empties the table.
  std::vector<bool> counts;
  bool empties_table = false;
  bool has_removals = false;  // Among the rows that count.
};

// Keys are compared as the table will hold them. It keeps one bit for each row in memory, and spills their hashes.
LastOps find_last_ops(const Session& session, const Scan& frame, const sql::ColumnMap& map);

// Throws `invalid`, naming both, if two keys of the frame become one in the table's types, as the texts "2" and "2.0"
// do in a column of numbers. A key that a row has removed is free again.
void refuse_converging_keys(const Session& session, const Scan& frame, const sql::ColumnMap& map);

}  // namespace tablecast::connect::warehouse
