#pragma once

#include "connectors/warehouse/last_ops.h"
#include "connectors/warehouse/warehouse.h"
#include "db/target_rows.h"

namespace tablecast::connect::warehouse {

// Checks each of a frame's rows, and writes them to scratch files as StagedRows has them. With `last`, only the rows
// that count are written.
Scan write_staged_rows(const Session& session, const Warehouse& warehouse, const Scan& frame, const sql::ColumnMap& map,
                       const std::optional<LastOps>& last);

}  // namespace tablecast::connect::warehouse
