#include "diff/keys.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "diff/key_index.h"
#include "store/parquet/cell_text.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

void refuse_nulls(const arrow::RecordBatch& keys, std::int64_t rows_before) {
  for (int i = 0; i < keys.num_columns(); ++i) {
    const auto column = keys.column(i);
    for (std::int64_t row = 0; column->null_count() > 0 && row < column->length(); ++row) {
      if (!column->IsNull(row)) continue;
      fail(Code::invalid, "Column '{}', row {}: a key cannot be null", keys.column_name(i), rows_before + row + 1);
    }
  }
}

}  // namespace

std::vector<int> key_positions(const Schema& schema, const std::vector<std::string>& keys) {
  std::vector<std::string> names;
  for (const auto& column : schema) names.push_back(column.name);
  std::vector<int> positions;
  for (const auto& key : keys) {
    const auto found = std::ranges::find(names, key);
    if (found == names.end()) fail(Code::invalid, "There is no key column '{}'{}", key, suggestion(key, names));
    positions.push_back(static_cast<int>(found - names.begin()));
  }
  return positions;
}

Scan only_keys(const Scan& scan, const std::vector<std::string>& keys) {
  Scan narrow = scan;
  narrow.schema.clear();
  for (const int position : key_positions(scan.schema, keys)) narrow.schema.push_back(scan.schema[position]);
  return narrow;
}

void hash_keys(const Scan& scan, const std::vector<std::string>& keys, const Workspace& workspace,
               const std::function<void(const Hash&)>& take) {
  store::ScanReader reader(only_keys(scan, keys));
  std::int64_t rows = 0;
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    refuse_nulls(*batch, rows);
    rows += batch->num_rows();
    for (const auto& hash : hash_rows(*batch)) take(hash);
  }
}

void check_keys(const Scan& scan, const std::vector<std::string>& keys, const Workspace& workspace) {
  if (scan.schema.empty()) return;
  Partitions partitions(scan.rows, workspace);
  std::int64_t row = 0;
  hash_keys(scan, keys, workspace, [&](const Hash& hash) { partitions.add({.key = hash, .row = row++}); });

  KeyIndex index;
  for (std::size_t part = 0; part < partitions.count(); ++part, index.clear()) {
    partitions.read(part, [&](std::span<const HashedRow> rows) {
      for (const auto& later : rows) {
        if (const auto& first = index.add(later); first.count > 1) {
          fail(Code::invalid, "Rows {} and {} have the same key, {}", first.row.row + 1, later.row + 1,
               describe_key(only_keys(scan, keys), later.row));
        }
      }
    });
  }
}

std::string describe_key(const Scan& keys, std::int64_t row) {
  constexpr std::size_t longest = 200;
  const auto batch = store::ScanReader(keys, row).next();
  std::string text;
  for (int i = 0; i < batch->num_columns(); ++i) {
    text += (i == 0 ? "" : ", ") + batch->column_name(i) + " = ";
    store::append_json(text, *batch->column(i), 0);
  }
  return text.substr(0, longest);
}

}  // namespace tablecast::diff
