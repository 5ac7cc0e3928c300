#include "connect/warehouse/slot.h"

#include "base/text.h"
#include "connect/sql/planned_table.h"
#include "connect/warehouse/staged_rows.h"

namespace tablecast::connect::warehouse {
namespace {

class WarehouseTable final : public sql::PlannedTable {
 public:
  WarehouseTable(Warehouse& warehouse, const TablePath& table)
      : warehouse_(warehouse), table_(table), info_(warehouse.describe(table)) {}

  std::string quoted_name() const override { return warehouse_.quoted_path(table_); }
  std::string quoted(std::string_view name) const override { return warehouse_.quoted(name); }
  std::string_view table_options() const override { return warehouse_.table_options(); }
  bool enforces_keys() const override { return false; }
  bool has_widths() const override { return true; }
  bool can_widen(const sql::SqlType& from, const sql::SqlType& to) const override {
    return warehouse_.can_widen(from, to);
  }
  std::optional<sql::TableInfo> describe() override { return info_; }
  sql::TextRows select(const std::string& query) override { return warehouse_.select(query); }
  sql::SqlColumn new_column(const std::string& name, const sql::SqlType& ideal,
                            std::size_t /*key_columns*/) const override {
    return warehouse_.new_column(name, ideal);
  }
  std::string retype_statement(const sql::SqlColumn& column) override {
    return warehouse_.retype_statement(table_, column);
  }

 private:
  Warehouse& warehouse_;
  const TablePath& table_;
  std::optional<sql::TableInfo> info_;
};

// Nothing if the table cannot be trusted to hold what was last synced.
std::optional<Changes> changes_to_send(const Session& session, WarehouseTable& table, const Delivery& delivery,
                                       std::size_t index, std::string_view last_sync) {
  if (!table.describe()) return std::nullopt;
  auto changes = delivery.changes(index);
  if (!changes || changes->since.text != last_sync) return std::nullopt;
  if (parse_integer(table.select("SELECT COUNT(*) FROM " + table.quoted_name()).at(0).at(0)) == changes->rows_before) {
    return changes;
  }
  session.log("A table did not hold what was last synced, so it is loaded in full");
  return std::nullopt;
}

// Two keys that differ here could be equal there, and both be inserted.
void refuse_collated_keys(const sql::ColumnMap& map) {
  for (const auto key : map.keys) {
    const auto& column = map.columns[key];
    if (column.collation.empty()) continue;
    fail(Code::invalid, "The key column '{}' has the collation '{}', but keys must compare exactly", column.name,
         column.collation);
  }
}

}  // namespace

PreparedSlot prepare_slot(const Session& session, Warehouse& warehouse, const Delivery& delivery, std::size_t index,
                          sql::Target target, const TablePath& table, std::string_view last_sync) {
  WarehouseTable planned(warehouse, table);
  const bool syncs = target.mode == sql::WriteMode::sync;
  const auto changes = syncs ? changes_to_send(session, planned, delivery, index, last_sync) : std::nullopt;
  const Scan& frame = changes ? changes->rows : *delivery.slots[index];
  if (changes) target.op_column = frame.schema.back().name;

  PreparedSlot slot{.outcome = counted(frame.rows, changes ? "changed row" : "row")};
  const auto prepare = [&] {
    auto plan = sql::plan_table(planned, target, frame, session.stop);
    refuse_collated_keys(plan.map);
    slot.changes = std::move(plan.changes);
    const bool merges = changes || target.mode == sql::WriteMode::merge;
    Write write{.kind = target.mode == sql::WriteMode::append ? Write::Kind::append : Write::Kind::replace,
                .table = table,
                .columns = plan.map.columns,
                .keys = plan.map.keys};
    if (merges) write.kind = Write::Kind::merge;
    if (frame.rows > 0 && !plan.map.columns.empty()) {
      const auto last = merges ? std::optional(find_last_ops(session, frame, plan.map)) : std::nullopt;
      if (last && last->empties_table) write.kind = Write::Kind::replace;
      auto rows = write_staged_rows(session, warehouse, frame, plan.map, last);
      const auto name = to_lower(formatted("tablecast_{}_{}", delivery.mark.id.text, index));
      if (rows.rows > 0) write.staged = {name, std::move(rows)};
    }
    if (write.staged || (write.kind == Write::Kind::replace && plan.exists)) slot.write = std::move(write);
  };
  changes ? at_place("Among the changed rows", prepare) : prepare();
  return slot;
}

}  // namespace tablecast::connect::warehouse
