#include "diff/projection.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::query {
namespace {

bool loses_values(Scan scan, const Column& from, const ColumnType& to, Likeness likeness, const Workspace& workspace) {
  scan.schema = {from};
  store::ScanReader reader(scan);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    const auto column = batch->column(0);
    if (convert_values(column, from.type, to, likeness)->null_count() > column->null_count()) return true;
  }
  return false;
}

}  // namespace

Projection::Projection(const Scan& old, Schema schema, const Workspace& workspace, const std::vector<std::string>& keys)
    : schema_(std::move(schema)), changes_nothing_(old.schema == schema_) {
  for (const auto& [name, type] : schema_) {
    auto& source = sources_.emplace_back();
    const auto found = std::ranges::find(old.schema, name, &Column::name);
    if (found == old.schema.end()) continue;
    const auto likeness = std::ranges::contains(keys, name) ? Likeness::spelling : Likeness::value;
    source = Source{static_cast<int>(found - old.schema.begin()), found->type, likeness};
    if (found->type != type && loses_values(old, *found, type, likeness, workspace)) lost_.push_back(name);
  }
}

store::Batch Projection::apply(const store::Batch& batch) const {
  if (changes_nothing_) return batch;
  std::vector<std::shared_ptr<arrow::Array>> columns;
  for (std::size_t i = 0; i < schema_.size(); ++i) {
    const ColumnType& type = schema_[i].type;
    if (const auto& source = sources_[i]) {
      columns.push_back(convert_values(batch->column(source->position), source->type, type, source->likeness));
    } else {
      columns.push_back(store::unwrap(arrow::MakeArrayOfNull(store::arrow_type(type), batch->num_rows())));
    }
  }
  return arrow::RecordBatch::Make(store::arrow_schema(schema_), batch->num_rows(), std::move(columns));
}

std::vector<std::int64_t> Projection::rows_that_lost(const std::string& column, const store::Batch& batch,
                                                     const store::Batch& applied) {
  const auto before = batch->GetColumnByName(column);
  const auto after = applied->GetColumnByName(column);
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; row < before->length(); ++row) {
    if (before->IsValid(row) && after->IsNull(row)) rows.push_back(row);
  }
  return rows;
}

Scan Projection::write(const Scan& old, const Workspace& workspace) const {
  store::FileWriter writer(workspace.scratch.new_file(".parquet"), schema_);
  store::ScanReader reader(old);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    writer.write(*apply(batch));
  }
  return Scan::of_files(schema_, {writer.finish()});
}

}  // namespace tablecast::query
