#include "connectors/warehouse/slot.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/warehouse/staged_rows.h"
#include "db/table_plan.h"
#include "value/value_text.h"

namespace tablecast::connect::warehouse {
namespace {

class WarehouseTable final : public db::PlannedTable {
 public:
  WarehouseTable(Warehouse& warehouse, const db::TablePath& table)
      : warehouse_(warehouse), table_(table), info_(warehouse.describe(table)) {}

  std::string quoted_name() const override { return warehouse_.quoted_path(table_); }
  std::string quoted(std::string_view name) const override { return warehouse_.quoted(name); }
  std::string_view table_options() const override { return warehouse_.table_options(); }
  bool enforces_keys() const override { return false; }
  bool has_widths() const override { return true; }
  bool can_widen(const db::SqlType& from, const db::SqlType& to) const override {
    return warehouse_.can_widen(from, to);
  }
  std::optional<db::TableInfo> describe() override { return info_; }
  db::TextRows select(const std::string& query) override { return warehouse_.select(query); }
  db::SqlColumn new_column(const std::string& name, const db::SqlType& ideal, std::size_t key_columns) const override {
    auto column = warehouse_.new_column(name, ideal);
    if (key_columns > 0 && column.type.family == db::Family::text) column.collation = warehouse_.exact_collation();
    return column;
  }
  std::string retype_statement(const db::SqlColumn& column) override {
    return warehouse_.retype_statement(table_, column);
  }

 private:
  Warehouse& warehouse_;
  const db::TablePath& table_;
  std::optional<db::TableInfo> info_;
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
void explain_rounded_decimals(const Session& session, const Warehouse& warehouse, const db::TablePath& path,
                              const db::TableInfo& table, const Scan& frame) {
  for (const auto& given : frame.schema) {
    const auto column = std::ranges::find(table.columns, to_lower(given.name),
                                          [](const db::SqlColumn& other) { return to_lower(other.name); });
    if (given.type.kind != TypeKind::decimal || column == table.columns.end() ||
        column->type.family != db::Family::decimal || column->type.scale >= given.type.scale) {
      continue;
    }
    Scan narrow = frame;
    narrow.schema = {given};
    const db::ColumnMap map{.columns = {{.name = column->name, .type = column->type}}, .sources = {0}};
    try {
      db::TargetRows(narrow, map, session.stop).drain();
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      const auto finer = warehouse.new_column("tablecast_finer", db::ideal_type(given.type));
      fail(Code::invalid,
           "{0}. Round the column in the function, or give it more decimals: ALTER TABLE {1} ADD COLUMN {3} {4}; "
           "UPDATE {1} SET {3} = {2} WHERE TRUE; ALTER TABLE {1} DROP COLUMN {2}; ALTER TABLE {1} RENAME COLUMN {3} TO "
           "{2}",
           error.what(), warehouse.quoted_path(path), warehouse.quoted(column->name), warehouse.quoted(finer.name),
           finer.type.name);
    }
  }
}

std::string stored_key(const Warehouse& warehouse, const db::SqlColumn& column) {
  return warehouse.exact("tablecast_t." + warehouse.quoted(column.name), column);
}

// The keys that the write gives, as k0, k1 and so on, and all that the table will then hold.
std::pair<std::string, std::string> key_queries(const Warehouse& warehouse, const Write& write) {
  std::vector<std::string> staged;
  std::vector<std::string> stored;
  for (const auto key : write.keys) {
    const auto& column = write.columns[key];
    staged.push_back(formatted("{} AS k{}", warehouse.exact(warehouse.staged_value(write, key), column), key));
    stored.push_back(stored_key(warehouse, column));
  }
  auto given =
      formatted("SELECT {} FROM {} AS tablecast_s", join(staged, ", "), warehouse.staged_source(*write.staged));
  if (write.has_removals()) given += formatted(" WHERE NOT tablecast_s.{}", removes_column);
  if (write.kind != Write::Kind::merge) return {given, given};
  return {given, formatted("{} UNION ALL SELECT {} FROM {} AS tablecast_t WHERE {}", given, join(stored, ", "),
                           warehouse.quoted_path(write.table), warehouse.is_not_staged(write))};
}

}  // namespace

PreparedSlot prepare_slot(const Session& session, Warehouse& warehouse, const Delivery& delivery, std::size_t index,
                          db::Target target, const db::TablePath& table, std::string_view last_sync) {
  WarehouseTable planned(warehouse, table);
  const auto existing = planned.describe();
  const bool syncs = target.mode == db::WriteMode::sync;
  const auto changes = syncs ? changes_to_send(session, planned, delivery, index, last_sync) : std::nullopt;
  const Scan& frame = changes ? changes->rows : *delivery.slots[index];
  if (changes) target.op_column = frame.schema.back().name;

  PreparedSlot slot{.outcome = counted(frame.rows, changes ? "changed row" : "row")};
  db::TablePlan plan;
  const auto prepare = [&] {
    plan = db::plan_table(planned, target, frame, session.stop);
    for (auto& column : plan.map.columns) {
      if (column.collation == warehouse.exact_collation()) column.collation.clear();
    }
    slot.changes = std::move(plan.changes);
    const bool merges = changes || target.mode == db::WriteMode::merge;
    Write write{.kind = target.mode == db::WriteMode::append ? Write::Kind::append : Write::Kind::replace,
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

void refuse_collating_keys(Warehouse& warehouse, const Write& write) {
  std::vector<const db::SqlColumn*> collated;
  std::vector<std::string> pairs;
  std::vector<std::string> equal;
  std::vector<std::string> different;
  for (const auto key : write.keys) {
    const auto& column = write.columns[key];
    const auto one = formatted("a.k{}", key);
    const auto other = formatted("b.k{}", key);
    if (column.collation.empty()) {
      equal.push_back(formatted("{} = {}", one, other));
      continue;
    }
    collated.push_back(&column);
    pairs.push_back(formatted("{0} AS a{2}, {1} AS b{2}", one, other, key));
    equal.push_back(warehouse.collated(one, column.collation) + " = " + warehouse.collated(other, column.collation));
    different.push_back(formatted("{} <> {}", one, other));
  }
  if (collated.empty()) return;
  const auto [given, all] = key_queries(warehouse, write);
  const auto found =
      warehouse.select(formatted("SELECT {} FROM ({}) AS a JOIN ({}) AS b ON {} WHERE {} LIMIT 1", join(pairs, ", "),
                                 given, all, join(equal, " AND "), join(different, " OR ")));
  for (std::size_t i = 0; i < collated.size() && !found.empty(); ++i) {
    const auto& one = found[0].at(2 * i);
    const auto& other = found[0].at(2 * i + 1);
    if (one == other) continue;
    fail(Code::invalid,
         "The keys {} and {} differ, but are equal under the collation '{}' of the column '{}'. Give the column "
         "COLLATE {}, or spell each key one way",
         shown(Text{one}), shown(Text{other}), collated[i]->collation, collated[i]->name, warehouse.exact_collation());
  }
}

Write::Kind full_load_kind(Warehouse& warehouse, const Write& write, const db::TableInfo& table) {
  const auto name = warehouse.quoted_path(write.table);
  if (warehouse.select(formatted("SELECT 1 FROM {} LIMIT 1", name)).empty()) return Write::Kind::replace;

  // A column that is being added is null in every row, so no row has a key.
  std::vector<std::string> keys;
  std::vector<std::string> conditions;
  for (const auto key : write.keys) {
    if (!std::ranges::contains(table.columns, write.columns[key].name, &db::SqlColumn::name)) {
      return Write::Kind::replace;
    }
    keys.push_back(stored_key(warehouse, write.columns[key]));
    conditions.push_back(keys.back() + " IS NOT NULL");
  }
  const auto repeated = formatted("SELECT {0} FROM {1} AS tablecast_t WHERE {2} GROUP BY {0} HAVING COUNT(*) > 1",
                                  join(keys, ", "), name, join(conditions, " AND "));
  if (warehouse.select(repeated + " LIMIT 1").empty()) return Write::Kind::sync;
  for (const auto& column : table.columns) {
    if (column.generated || std::ranges::contains(write.columns, column.name, &db::SqlColumn::name)) continue;
    fail(
        Code::invalid,
        "Some of its rows share a key, and a sync cannot tell whose '{}' to keep. Leave one row for each key that this "
        "lists: {}",
        column.name, repeated);
  }
  return Write::Kind::replace;
}

}  // namespace tablecast::connect::warehouse
