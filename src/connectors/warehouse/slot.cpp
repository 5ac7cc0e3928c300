#include "connectors/warehouse/slot.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/warehouse/staged_rows.h"
#include "connectors/warehouse/stored_keys.h"
#include "db/planned_table.h"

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
                            std::size_t key_columns) const override {
    auto column = warehouse_.new_column(name, ideal);
    if (key_columns > 0 && column.type.family == sql::Family::text) column.collation = warehouse_.exact_collation();
    return column;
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

// A source's decimals may gain digits from run to run. If one no longer fits, this throws its error with the cure.
void explain_rounded_decimals(const Session& session, const Warehouse& warehouse, const TablePath& path,
                              const sql::TableInfo& table, const Scan& frame) {
  for (const auto& given : frame.schema) {
    const auto column = std::ranges::find(table.columns, to_lower(given.name),
                                          [](const sql::SqlColumn& other) { return to_lower(other.name); });
    if (given.type.kind != TypeKind::decimal || column == table.columns.end() ||
        column->type.family != sql::Family::decimal || column->type.scale >= given.type.scale) {
      continue;
    }
    Scan narrow = frame;
    narrow.schema = {given};
    const sql::ColumnMap map{.columns = {{.name = column->name, .type = column->type}}, .sources = {0}};
    try {
      sql::TargetRows(narrow, map, session.stop).drain();
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      const auto finer = warehouse.new_column("tablecast_finer", sql::ideal_type(given.type));
      fail(Code::invalid,
           "{0}. Round the column in the function, or give it more decimals: ALTER TABLE {1} ADD COLUMN {3} {4}; "
           "UPDATE {1} SET {3} = {2} WHERE TRUE; ALTER TABLE {1} DROP COLUMN {2}; ALTER TABLE {1} RENAME COLUMN {3} TO "
           "{2}",
           error.what(), warehouse.quoted_path(path), warehouse.quoted(column->name), warehouse.quoted(finer.name),
           finer.type.name);
    }
  }
}

}  // namespace

PreparedSlot prepare_slot(const Session& session, Warehouse& warehouse, const Delivery& delivery, std::size_t index,
                          sql::Target target, const TablePath& table, std::string_view last_sync) {
  WarehouseTable planned(warehouse, table);
  const auto existing = planned.describe();
  const bool syncs = target.mode == sql::WriteMode::sync;
  const auto changes = syncs ? changes_to_send(session, planned, delivery, index, last_sync) : std::nullopt;
  const Scan& frame = changes ? changes->rows : *delivery.slots[index];
  if (changes) target.op_column = frame.schema.back().name;

  PreparedSlot slot{.outcome = counted(frame.rows, changes ? "changed row" : "row")};
  sql::TablePlan plan;
  const auto prepare = [&] {
    plan = sql::plan_table(planned, target, frame, session.stop);
    for (auto& column : plan.map.columns) {
      if (column.collation == warehouse.exact_collation()) column.collation.clear();
    }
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
  const auto prepare_or_explain = [&] {
    try {
      prepare();
    } catch (const Error& error) {
      if (error.code() == Code::invalid && existing)
        explain_rounded_decimals(session, warehouse, table, *existing, frame);
      throw;
    }
  };
  changes ? at_place("Among the changed rows", prepare_or_explain) : prepare_or_explain();
  if (!slot.write || !slot.write->staged) return slot;

  // A changed row may meet one that did not change, so a sync's whole frame is checked.
  if (changes) plan.map.op_source.reset();
  refuse_converging_keys(session, *delivery.slots[index], plan.map);
  if (syncs && !changes && existing) slot.write->kind = full_load_kind(warehouse, *slot.write, *existing);
  return slot;
}

}  // namespace tablecast::connect::warehouse
