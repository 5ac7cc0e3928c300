// Writes the frames of one transaction into their tables: in bulk where that is right, and otherwise by merges.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "connect/destination.h"
#include "db/ledger.h"
#include "db/table_group.h"
#include "db/table_plan.h"

namespace tablecast::connect::sql {

struct Slot {
  Target target;
  const Scan& whole;
  std::size_t index;
  std::optional<DeliveryId> last_sync;
  std::optional<Changes> changes;  // If a sync can send only these.
  TablePlan plan;

  const Scan& frame() const { return changes ? changes->rows : whole; }
  bool has_rows() const { return frame().rows > 0 && !plan.map.columns.empty(); }
  // Whether the frame is all that the table is to hold.
  bool is_whole() const { return target.mode == WriteMode::replace || (target.mode == WriteMode::sync && !changes); }
  // For errors.
  std::string place() const;
  void send(std::optional<Changes> only);
};

// `group` has the tables of `slots`, in their order, and then those that the subscriber leaves as they are this time.
// Throws `conflict` if a cascade would reach a table that is delivered apart, whose rows may be about to move or go.
// The group serves one call. Returns false, having written nothing, if the changes of a sync do not add up with what
// its table holds.
bool write_rows(TableGroup group, std::span<Slot> slots, Ledger* ledger, const std::stop_token& stop);

}  // namespace tablecast::connect::sql
