// The ledger: a table in the destination's database that records deliveries, so that each lands exactly once. To settle
// a delivery is to find out, after a crash, whether it landed. A history is one subscriber's series of them.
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
#include "db/destination_options.h"
#include "db/write_dialect.h"

namespace tablecast::db {

// These serve a warehouse's ledger too.
constexpr std::string_view default_ledger = "tablecast_deliveries";
connect::ConnectionField ledger_field();
std::string subscriber_of(const connect::Delivery& delivery);
// Throws `diverged`, for a ledger that holds a delivery which the server does not know of.
[[noreturn]] void fail_as_ahead(std::string_view ledger, std::string_view number, std::string_view written_at,
                                const connect::DeliveryMark& mark);

class Ledger {
 public:
  // The connection's fields that say where the ledger is, or that there is none.
  static std::vector<connect::ConnectionField> fields();
  // Nothing if the connection chooses to deliver at least once. Refuses bad fields.
  static std::optional<TableName> table_of(const Connection& connection);

  Ledger(WriteDialect& dialect, TableName table)
      : dialect_(dialect), database_(dialect.database()), table_(std::move(table)) {}
  // The one that an intent's notes name, which must exist: an empty one would say that the delivery never landed.
  // Format 1 left the notes empty, and so means the connection's.
  static Ledger of_intent(WriteDialect& dialect, const Connection& connection, const std::string& notes);
  // Names it in full, as another login may reach another table by the same name.
  std::string notes() const;

  // Throws what would keep a delivery from using it, and changes nothing. Gives a line on what it found.
  std::string rehearse();

  // Outside a transaction. Needs no right to create if the table exists.
  void create_if_missing();
  // Throws `diverged` if the ledger knows of a delivery that the server does not.
  void refuse_if_ahead(const connect::DeliveryMark& mark);

  // In the delivery's last transaction, before its data.
  void record(const connect::Delivery& delivery);
  // In the transaction of a slot that commits by itself. False if an earlier attempt of the run wrote it.
  bool claim_slot(const connect::Delivery& delivery, const TableName& slot);

  // Throws `diverged` if an unfinished delivery has appended to some tables, unless this same run did and will skip
  // them.
  void refuse_if_half_written(const connect::Delivery& delivery, const DestinationOptions& options);

  // The delivery that last synced a table, from any server.
  std::optional<DeliveryId> last_sync(const TableName& table);
  // In the transaction that syncs it. A passing fault if `before` is no longer the last.
  void record_sync(const TableName& table, const std::optional<DeliveryId>& before, const connect::DeliveryMark& mark);

  // Outside a transaction. Records that the delivery's subscriber keeps this table, whose name is qualified, so that
  // other transactions do not let a foreign key change it.
  void record_writer(const TableName& table, const connect::Delivery& delivery);
  std::optional<std::string> writer_of(const TableName& table);
  std::string statement_to_forget(const TableName& table) const;

  // Outside a transaction. Whether the delivery landed; if not, it now never can.
  bool settle(const connect::DeliveryMark& mark);

 private:
  // False if the id is taken. In some databases the transaction can then only be rolled back.
  bool insert(const std::string& id, const connect::DeliveryMark& mark, std::string_view state,
              const std::string& writer);
  std::string insertion(const std::string& id, const connect::DeliveryMark& mark, std::string_view state,
                        const std::string& writer) const;
  std::string creation() const;
  std::string slot_row_id(const connect::Delivery& delivery, const TableName& slot) const;
  [[noreturn]] void fail_to_create(const Error& error) const;
  std::string table_row_id(std::string_view kind, const TableName& table) const;
  std::optional<std::string> writer_in_row(const std::string& id);
  void remove_earlier_rows(const connect::DeliveryMark& mark);

  WriteDialect& dialect_;
  SqlSession& database_;
  TableName table_;
};

}  // namespace tablecast::db
