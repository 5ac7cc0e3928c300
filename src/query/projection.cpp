#include "query/projection.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "query/row_hash.h"
#include "store/arrow_status.h"
#include "store/column_types.h"
#include "store/file_writer.h"
#include "store/scan_reader.h"

namespace tablecast::query {
namespace {

// There and back, as Arrow is content to turn "007" into 7, or 2 into true.
bool converts_exactly(const arrow::RecordBatch& batch, const Schema& from, const Schema& to) {
  if (batch.column(0)->null_count() == batch.num_rows()) return true;
  try {
    return hash_rows(*store::conform(*store::conform(batch, to, 0), from, 0)) == hash_rows(batch);
  } catch (const Error&) {
    return false;
  }
}

bool converts_exactly(Scan scan, const Column& from, const Column& to, const Workspace& workspace) {
  scan.schema = {from};
  store::ScanReader reader(scan);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    if (!converts_exactly(*batch, {from}, {to})) return false;
  }
  return true;
}

}  // namespace

Projection::Projection(const Scan& old, Schema schema, const Workspace& workspace)
    : schema_(std::move(schema)), changes_nothing_(old.schema == schema_) {
  for (const auto& column : schema_) {
    auto& source = sources_.emplace_back();
    const auto found = std::ranges::find(old.schema, column.name, &Column::name);
    if (found == old.schema.end()) continue;
    if (found->type == column.type || converts_exactly(old, *found, column, workspace)) {
      source = static_cast<int>(found - old.schema.begin());
    } else {
      lost_.push_back(column.name);
    }
  }
}

store::Batch Projection::apply(const store::Batch& batch) const {
  if (changes_nothing_) return batch;
  std::vector<std::shared_ptr<arrow::Array>> columns;
  for (std::size_t i = 0; i < schema_.size(); ++i) {
    if (const auto source = sources_[i]; source && batch->column(*source)->null_count() < batch->num_rows()) {
      columns.push_back(store::conform(*store::unwrap(batch->SelectColumns({*source})), {schema_[i]}, 0)->column(0));
    } else {
      columns.push_back(store::unwrap(arrow::MakeArrayOfNull(store::arrow_type(schema_[i].type), batch->num_rows())));
    }
  }
  return arrow::RecordBatch::Make(store::arrow_schema(schema_), batch->num_rows(), std::move(columns));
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
