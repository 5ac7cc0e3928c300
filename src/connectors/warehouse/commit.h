// Applies a delivery's uploaded rows to a warehouse's tables. After a crash it settles the delivery, which is to find
// out whether it landed, and to make that answer final.
//
// A delivery is a series of units. The token of its history's ledger row becomes "<delivery>/<n>" when n of them have
// landed, and the delivery's id when all have. With transactions, each unit swaps the token as its last step, so that
// the ledger is locked only briefly. Without them a unit is one statement: "<delivery>/0" is written first, and from
// then on whoever finds the delivery unfinished runs its statements again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connect/destination.h"
#include "connectors/warehouse/ledger.h"

namespace tablecast::connect::warehouse {

// What lands at once.
struct Unit {
  std::string place;  // For errors.
  std::vector<std::string> statements;
  bool appends = false;     // So that a later delivery of the same rows would double them.
  std::string partial;      // LedgerRow::partial once it has landed.
  std::vector<Step> syncs;  // Swaps of the rows of the tables that it syncs. They are not in the notes.
};

// All that settling needs, kept as the intent's notes.
struct Script {
  std::optional<db::TablePath> ledger;  // In full. Absent in the notes of format 1.
  LedgerRow before;                     // The history's row, with this delivery's writer.
  std::vector<std::string> staged;      // Names.
  std::vector<Unit> units;              // At least one.

  std::string notes() const;
  static Script from_notes(const std::string& notes);
};

// How the token starts while only some of a delivery's units have landed.
inline std::string unfinished_prefix(const DeliveryMark& mark) { return mark.id.text + "/"; }

class Commit {
 public:
  Commit(Warehouse& warehouse, Ledger& ledger, bool has_transactions, const DeliveryMark& mark, const Script& script)
      : warehouse_(warehouse), ledger_(ledger), has_transactions_(has_transactions), mark_(mark), script_(script) {}

  void apply();
  // As Destination::settle. A refusal that ends the delivery goes to `log`.
  bool settle(const std::function<void(std::string_view)>& log);

 private:
  std::string token_after(std::size_t units) const;
  LedgerRow row_after(std::size_t units) const;
  void take(const Step& step);
  void run_statements(std::size_t first, bool is_replay);

  Warehouse& warehouse_;
  Ledger& ledger_;
  bool has_transactions_;
  const DeliveryMark& mark_;
  const Script& script_;
};

}  // namespace tablecast::connect::warehouse
