#include "versions/table_writer.h"

#include <algorithm>
#include <cctype>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "diff/keys.h"
#include "diff/pick_rows.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::versions {
namespace {

using diff::RowExchange;
using diff::Workspace;

constexpr std::string_view captured_op_column = "@td.cdc.meta.op";
constexpr std::string_view captured_prefix = "@td.cdc.";

// In files of exactly `schema`, with no deletions. They are its own where they will do.
Scan as_files(const Scan& rows, const Schema& schema, const Workspace& workspace, bool must_copy = false) {
  if (rows.rows == 0) return {.schema = schema};
  if (rows.schema == schema && !rows.has_deletions() && !must_copy) return rows;
  return diff::Projection(rows, schema, workspace).write(rows, workspace);
}

void refuse_other_columns(const Schema& table, const Schema& given) {
  for (const auto& column : given) {
    if (std::ranges::contains(table, column.name, &Column::name)) continue;
    fail(Code::invalid, "Column '{}' is not in the table. To change its columns, trigger the function with --full",
         column.name);
  }
  for (const auto& column : table) {
    if (std::ranges::contains(given, column.name, &Column::name)) continue;
    fail(Code::invalid, "Column '{}' of the table is missing. To change its columns, trigger the function with --full",
         column.name);
  }
}

// Each row's op, in lower case. A `t` has no key.
std::string read_ops(const Scan& changes, const std::string& op_column, const Keys& keys, const Workspace& workspace) {
  Keys columns = keys;
  columns.push_back(op_column);
  const Scan narrow = diff::only_keys(changes, columns);
  const bool is_text = narrow.schema.back().type.kind == TypeKind::string;
  std::string ops;
  for (store::ScanReader reader(narrow); const auto batch = reader.next();) {
    workspace.check_not_stopped();
    const auto& arrays = batch->columns();
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const bool is_given = is_text && arrays.back()->IsValid(row);
      const auto op =
          is_given ? to_lower(static_cast<const arrow::LargeStringArray&>(*arrays.back()).GetView(row)) : "";
      if (op.size() != 1 || !std::string_view("iudt").contains(op)) {
        fail(Code::invalid, "Column '{}', row {}: an op is i, u, d or t, not {}", op_column, ops.size() + 1,
             is_given  ? formatted("'{}'", op.substr(0, 40))
             : is_text ? "null"
                       : to_string(narrow.schema.back().type));
      }
      for (std::size_t key = 0; key < keys.size() && op != "t"; ++key) {
        if (arrays[key]->IsNull(row))
          fail(Code::invalid, "Column '{}', row {}: a key cannot be null", keys[key], ops.size() + 1);
      }
      ops += op;
    }
  }
  return ops;
}

}  // namespace

ResultFrame as_frame(Scan rows) {
  if (rows.rows == 0) rows.layers.clear();
  auto files = rows.files();
  return {.scan = std::move(rows), .added = std::move(files)};
}

Scan write_rows(const Scan& scan, const diff::RowPlaces& places, diff::RowFinder& finder, const Workspace& workspace) {
  if (diff::count_of(places) == 0) return {.schema = scan.schema};
  store::FileWriter writer(workspace.scratch.new_file(".parquet"), scan.schema);
  finder.take(scan, places, scan.schema, workspace, [&](const store::Batch& batch) { writer.write(*batch); });
  return Scan::of_files(scan.schema, {writer.finish()});
}

// Gives `rows` the table's columns. Where one cannot hold their values, as one of only nulls, `table` is rewritten
// with their type.
Scan TableWriter::fit(Scan& table, Scan rows) const {
  if (rows.schema.empty()) return {.schema = table.schema};
  if (table.schema.empty()) table.schema = rows.schema;
  if (may_change_columns_) {
    Schema columns = rows.schema;
    for (auto& column : columns) {
      const auto known = std::ranges::find(table.schema, column.name, &Column::name);
      if (known != table.schema.end()) column = *known;
    }
    if (!std::ranges::is_permutation(columns, table.schema)) table = as_files(table, columns, workspace_);
  }
  refuse_other_columns(table.schema, rows.schema);
  Schema schema = table.schema;
  for (auto& column : schema) {
    const Column& given = *std::ranges::find(rows.schema, column.name, &Column::name);
    const auto holds = [&](const Scan& values, const Column& type) {
      const bool mixes_text = (column.type.kind == TypeKind::string) != (given.type.kind == TypeKind::string);
      // Text and other values meet only where one side has none, as in a column that was empty.
      const Column target = mixes_text ? Column{column.name} : type;
      return diff::Projection(values, {target}, workspace_, keys_).lost_columns().empty();
    };
    if (given == column || holds(rows, column)) continue;
    if (!holds(table, given)) {
      fail(Code::invalid,
           "Column '{}' is {} in the table and {} in the new rows, and neither holds the other's values. Cast it",
           column.name, to_string(column.type), to_string(given.type));
    }
    column = given;
  }
  if (schema != table.schema) table = as_files(table, schema, workspace_);
  return as_files(rows, schema, workspace_);
}

Scan TableWriter::rows_before() const { return previous_ ? store_.open(*previous_) : start_; }

TableUpdate TableWriter::append(Scan rows) const {
  const Scan stored = rows_before();
  Scan table = stored;
  const Scan added = fit(table, std::move(rows));
  ResultFrame frame = previous_ && table.schema == stored.schema ? ResultFrame{table, previous_} : as_frame(table);
  if (added.rows > 0) frame.scan.layers.push_back({.added = added.files()});
  frame.scan.rows += added.rows;
  frame.added.append_range(added.files());
  return frame;
}

// The last change to each key decides. `removed` needs only the keys.
TableUpdate TableWriter::change_by_key(Scan removed, Scan added, const std::vector<bool>& is_added, bool starts_empty) {
  const Scan stored = starts_empty ? Scan() : rows_before();
  Scan table = stored;
  added = fit(table, std::move(added));
  if (table.schema.empty()) return as_frame(table);
  if (table.rows > 0 && !(previous_ && store_.has_keys(*previous_, keys_))) {
    at_place("Its last version", [&] { diff::check_keys(table, keys_, workspace_); });
  }
  // A key that the table's type cannot hold would become null, and is refused as such.
  removed = as_files(removed, diff::only_keys(table, keys_).schema, workspace_);

  Scan touched = table;
  if (8 * std::ssize(is_added) < table.rows && table.schema == stored.schema) {
    std::vector<store::Hash> keys;
    for (const Scan* side : {&removed, &added})
      diff::hash_keys(*side, keys_, workspace_, [&](const auto& key) { keys.push_back(key); });
    touched =
        write_rows(table, finder_.find(table, keys_, keys, store::Equality::bits, workspace_), finder_, workspace_);
  }
  RowExchange change = diff::settle_by_key(touched, {removed, added}, is_added, keys_, workspace_);
  are_keys_checked_ = true;
  if (previous_ && table.schema == stored.schema) return change;
  const Scan whole = with_layer(table, change, keys_);
  return as_frame(as_files(whole, whole.schema, workspace_));
}

TableUpdate TableWriter::apply_changes(Scan changes, const std::string& op_column) {
  if (changes.schema.empty()) return change_by_key({}, {}, {}, false);
  const auto has = [&](std::string_view name) { return std::ranges::contains(changes.schema, name, &Column::name); };
  const bool is_captured = op_column == diff::op_column && !has(op_column) && has(captured_op_column);
  const std::string op(is_captured ? captured_op_column : op_column);
  if (!has(op)) fail(Code::invalid, "There is no op column '{}'. Name it with op=", op);
  const auto ops = read_ops(changes, op, keys_, workspace_);
  std::erase_if(changes.schema,
                [&](const Column& column) { return column.name == op || column.name.starts_with(captured_prefix); });

  const auto first = ops.rfind('t') + 1;  // Or 0.
  std::vector<bool> deletes(ops.size()), writes(ops.size()), is_added;
  for (auto row = first; row < ops.size(); ++row) {
    is_added.push_back(ops[row] != 'd');
    (is_added.back() ? writes : deletes)[row] = true;
  }
  Scan added = diff::pick_rows(changes, writes, workspace_);
  // If that is all of them, their files still have the ops.
  added = as_files(added, added.schema, workspace_, added.layers == changes.layers);
  return change_by_key(diff::pick_rows(diff::only_keys(changes, keys_), deletes, workspace_), std::move(added),
                       is_added, first > 0);
}

TableUpdate TableWriter::resolve(ResultFrame frame, const Usage& usage) {
  if (usage.kind == Usage::Kind::whole) return frame;
  if (usage.kind == Usage::Kind::append) return append(std::move(frame.scan));
  if (keys_.empty()) {
    fail(Code::invalid, "tc.{} needs the table's keys. Give the decorator keys={{\"table\": [\"id\"]}}",
         Usage::kinds.name(usage.kind));
  }
  if (usage.kind == Usage::Kind::apply_changes) return apply_changes(std::move(frame.scan), usage.op_column);
  diff::check_keys(frame.scan, keys_, workspace_);
  const std::vector<bool> is_added(frame.scan.rows, true);
  return change_by_key({}, std::move(frame.scan), is_added, false);
}

Scan TableWriter::rows_after(const TableUpdate& update) const {
  const auto* frame = std::get_if<ResultFrame>(&update);
  if (frame != nullptr) return frame->scan;
  return with_layer(store_.open(previous_.value()), std::get<RowExchange>(update),
                    store_.has_keys(*previous_, keys_) ? keys_ : Keys());
}

void TableWriter::check_keys(const TableUpdate& update) const {
  if (keys_.empty() || are_keys_checked_) return;
  const auto* frame = std::get_if<ResultFrame>(&update);
  store_.check_keys(frame != nullptr ? *frame : ResultFrame{rows_after(update)}, keys_, previous_, finder_, workspace_);
}

bool TableWriter::keeps_keys(const TableUpdate& update) const {
  try {
    check_keys(update);
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    return false;
  }
}

std::optional<RowExchange> TableWriter::as_exchange(const TableUpdate& update) const {
  if (const auto* change = std::get_if<RowExchange>(&update)) return *change;
  const Scan& rows = std::get<ResultFrame>(update).scan;
  const auto before = previous_ ? store_.open_if_sound(*previous_) : std::nullopt;
  if (!before || before->schema != rows.schema) return std::nullopt;
  return diff::Diff(*before, rows, {}, workspace_).exchange();
}

TableUpdate TableWriter::shrunk(TableUpdate update) const {
  constexpr std::int64_t few_rows = 1'000;
  const auto* frame = std::get_if<ResultFrame>(&update);
  if (frame == nullptr || frame->parent || frame->scan.rows < few_rows) return update;
  const auto most = frame->scan.rows / 2;
  const auto before = previous_ ? store_.open_if_sound(*previous_) : std::nullopt;
  if (!before || before->schema != frame->scan.schema || std::abs(before->rows - frame->scan.rows) > most)
    return update;
  const diff::Diff difference(*before, frame->scan, {}, workspace_);
  if (difference.counts().inserted + difference.counts().deleted > most) return update;
  return difference.exchange();
}

catalog::NewVersion TableWriter::version(const TableUpdate& update) const {
  if (const auto* frame = std::get_if<ResultFrame>(&update)) return store_.shape(*frame, keys_, previous_, workspace_);
  const auto& change = std::get<RowExchange>(update);
  const BaseVersion base = store_.open_as_base(previous_.value());
  if (change.rows() == 0) return {base.scan.schema, previous_, {.keys = keys_}, base.scan.rows};
  return change_rows(base, change, keys_, workspace_);
}

}  // namespace tablecast::versions
