// One frame on its way to one table.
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
                          sql::Target target, const TablePath& table, std::string_view last_sync);

}  // namespace tablecast::connect::warehouse
