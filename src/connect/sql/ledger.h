// The table that makes each delivery land once.
//
// A delivery's row is the first write of its transaction, so the row exists exactly when the data does. Settling
// inserts the same id as aborted: that waits for a transaction still in flight, conflicts if it committed, and bars it
// if not. Reading the table instead could miss a commit that is on its way.
//
// Each delivery removes the earlier rows of its history, so there is about one row per subscriber.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "connect/destination.h"
#include "connect/sql/session.h"

namespace tablecast::connect::sql {

// Throws `diverged`, for a ledger that holds a delivery which the server does not know of.
[[noreturn]] void fail_as_ahead(std::string_view ledger, std::string_view number, std::string_view written_at,
                                const DeliveryMark& mark);

class Ledger {
 public:
  // The connection's fields that say where the ledger is, or that there is none.
  static std::vector<ConnectionField> fields();
  // Nothing if the connection chooses to deliver at least once. Refuses bad fields.
  static std::optional<TableName> table_of(const Connection& connection);

  Ledger(SqlSession& database, TableName table) : database_(database), table_(std::move(table)) {}

  // Outside a transaction. Needs no right to create if the table exists.
  void create_if_missing();
  // Throws `diverged` if the ledger knows of a delivery that the server does not.
  void refuse_if_ahead(const DeliveryMark& mark);

  // In the delivery's last transaction, before its data.
  void record(const Delivery& delivery);
  // In the transaction of a slot that commits by itself. False if an earlier attempt of the run wrote it.
  bool claim_slot(const Delivery& delivery, const TableName& slot);

  // The delivery that last synced a table, from any server.
  std::optional<DeliveryId> last_sync(const TableName& table);
  // In the transaction that syncs it. A passing fault if `before` is no longer the last.
  void record_sync(const TableName& table, const std::optional<DeliveryId>& before, const DeliveryMark& mark);

  // Outside a transaction. Whether the delivery landed; if not, it now never can.
  bool settle(const DeliveryMark& mark);

 private:
  // False if the id is taken. In PostgreSQL the transaction can then only be rolled back.
  bool insert(const std::string& id, const DeliveryMark& mark, std::string_view state, const std::string& writer);
  std::string sync_row_id(const TableName& table) const;
  void remove_earlier_rows(const DeliveryMark& mark);

  SqlSession& database_;
  TableName table_;
};

}  // namespace tablecast::connect::sql
