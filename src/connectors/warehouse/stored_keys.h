// What only the warehouse can tell of a table's keys, since it enforces none.
#pragma once

#include "connectors/warehouse/warehouse.h"

namespace tablecast::connect::warehouse {

// Once the rows are staged. Throws `invalid`, naming both, if the write would leave two keys that differ, but that the
// table's collation takes for one.
void refuse_collating_keys(Warehouse& warehouse, const Write& write);

// How a sync loads an existing table in full: by key, unless it is empty or its keys repeat.
// Throws `invalid` if keys repeat in a table that has columns of its own.
Write::Kind full_load_kind(Warehouse& warehouse, const Write& write, const sql::TableInfo& table);

}  // namespace tablecast::connect::warehouse
