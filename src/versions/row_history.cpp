#include "versions/row_history.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include "base/text.h"
#include "diff/keys.h"
#include "diff/pick_rows.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::versions {
namespace {

using diff::Workspace;

const ColumnType moment{.kind = TypeKind::timestamp, .zone = "UTC"};
const Column valid_from{"valid_from", moment};
const Column valid_to{"valid_to", moment};

// The present columns, those that earlier states had besides, and the times.
Schema columns_for(const Schema& history, const Schema& present) {
  for (const auto& column : present) {
    if (to_lower(column.name) != valid_from.name && to_lower(column.name) != valid_to.name) continue;
    fail(Code::invalid, "Column '{}': a history table adds a column of that name. Rename yours", column.name);
  }
  Schema schema = present;
  for (const auto& column : history) {
    if (column != valid_from && column != valid_to && !std::ranges::contains(present, column.name, &Column::name))
      schema.push_back(column);
  }
  schema.insert(schema.end(), {valid_from, valid_to});
  return schema;
}

bool is_history(const Schema& schema) {
  return std::ranges::contains(schema, valid_from) && std::ranges::contains(schema, valid_to);
}

Scan present_rows(const Scan& history, const Schema& columns, const Workspace& workspace) {
  std::vector<bool> is_present;
  for (store::ScanReader reader(diff::only_keys(history, {valid_to.name})); const auto batch = reader.next();) {
    const auto times = batch->column(0);
    for (std::int64_t row = 0; row < times->length(); ++row) is_present.push_back(times->IsNull(row));
  }
  const Scan rows = diff::pick_rows(history, is_present, workspace);
  return diff::Projection(rows, columns, workspace).write(rows, workspace);
}

void write_with_time(store::FileWriter& writer, const Scan& rows, const Schema& schema, const Column& column,
                     Timestamp time, const Workspace& workspace) {
  const diff::Projection projection(rows, schema, workspace);
  for (store::ScanReader reader(rows); const auto stored = reader.next();) {
    workspace.check_not_stopped();
    const auto batch = projection.apply(stored);
    const int position = batch->schema()->GetFieldIndex(column.name);
    const auto& field = batch->schema()->field(position);
    const arrow::TimestampScalar value(time.time_since_epoch().count(), field->type());
    writer.write(*store::unwrap(
        batch->SetColumn(position, field, store::unwrap(arrow::MakeArrayFromScalar(value, batch->num_rows())))));
  }
}

// The present rows of `history` that are like `rows` in `columns`.
Scan find_present(const Scan& history, const Scan& rows, Keys columns, diff::RowFinder& finder,
                  const Workspace& workspace) {
  columns.push_back(valid_to.name);
  const diff::Projection projection(rows, diff::only_keys(history, columns).schema, workspace);
  std::vector<store::Hash> hashes;
  for (store::ScanReader reader(rows); const auto batch = reader.next();)
    hashes.append_range(store::hash_rows(*projection.apply(batch)));
  return write_rows(history, finder.find(history, columns, hashes, store::Equality::bits, workspace), finder,
                    workspace);
}

}  // namespace

Keys history_keys(Keys keys) {
  keys.push_back(valid_from.name);
  return keys;
}

Scan present_rows(const Scan& table, const Workspace& workspace) {
  if (!is_history(table.schema))
    return table.rows == 0 ? Scan{.schema = table.schema} : diff::copy_rows(table, workspace);
  Schema columns = table.schema;
  std::erase_if(columns, [](const Column& column) { return column == valid_from || column == valid_to; });
  return present_rows(table, columns, workspace);
}

TableUpdate record_history(Scan history, const Scan& present, std::optional<diff::RowExchange> change, const Keys& keys,
                           Timestamp time, diff::RowFinder& finder, const Workspace& workspace) {
  if (!is_history(history.schema)) history = {};
  const Schema schema = columns_for(history.schema, present.schema);
  const bool keeps_columns = history.schema == schema;
  if (!keeps_columns) {
    const diff::Projection projection(history, schema, workspace, keys);
    if (!projection.lost_columns().empty()) {
      fail(Code::invalid,
           "Column '{}': its new type cannot hold its values in the table's history. Cast it, or rename it",
           projection.lost_columns().front());
    }
    history = projection.write(history, workspace);
    change.reset();
  }
  Keys identity = keys;
  if (!change) {
    // The keys too may be other than they were.
    identity = present.schema | std::views::transform(&Column::name) | std::ranges::to<Keys>();
    change = diff::Diff(present_rows(history, present.schema, workspace), present, {}, workspace).exchange();
  }
  const Scan ended = find_present(history, change->removed, identity, finder, workspace);
  store::FileWriter writer(workspace.scratch.new_file(".parquet"), schema);
  write_with_time(writer, ended, schema, valid_to, time, workspace);
  write_with_time(writer, change->added, schema, valid_from, time, workspace);
  diff::RowExchange exchange{ended, Scan::of_files(schema, {writer.finish()})};
  if (keeps_columns) return exchange;
  return as_frame(diff::copy_rows(with_layer(history, exchange, {}), workspace));
}

}  // namespace tablecast::versions
