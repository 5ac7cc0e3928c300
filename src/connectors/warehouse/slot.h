// Works out what a delivery must do to one warehouse table. A slot is one of a subscriber's outputs, which is a frame
// and the table that it goes to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connect/destination.h"
#include "connectors/warehouse/warehouse.h"
#include "db/destination_options.h"

namespace tablecast::connect::warehouse {

struct PreparedSlot {
  std::vector<std::string> changes;  // DDL that must come first.
  std::optional<Write> write;        // Absent if no row changes.
  std::string outcome;               // For the log: "3 changed rows".
};

// Matches the slot's frame to its table, checks every value, and writes the files to stage. It changes nothing in the
// warehouse. `last_sync` is the delivery that the ledger says last synced the table, if any.
PreparedSlot prepare_slot(const Session& session, Warehouse& warehouse, const Delivery& delivery, std::size_t index,
                          db::Target target, const db::TablePath& table, std::string_view last_sync);

// What only the warehouse can tell of a table's keys, since it enforces none.

// Once the rows are staged. Throws `invalid`, naming both, if the write would leave two keys that differ, but that the
// table's collation takes for one.
void refuse_collating_keys(Warehouse& warehouse, const Write& write);

// How a sync loads an existing table in full: by key, unless it is empty or its keys repeat.
// Throws `invalid` if keys repeat in a table that has columns of its own.
Write::Kind full_load_kind(Warehouse& warehouse, const Write& write, const db::TableInfo& table);

}  // namespace tablecast::connect::warehouse
