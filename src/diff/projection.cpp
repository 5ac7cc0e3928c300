#include "diff/projection.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/error.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/row_hash.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;
using store::unwrap;

store::Batch as_batch(const ArrayPointer& column) {
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("value", column->type())}), column->length(), {column});
}

arrow::Result<ArrayPointer> cast_all(ArrayPointer column, const ColumnType& to,
                                     const std::shared_ptr<arrow::DataType>& type) {
  // Arrow casts all that lies under a slice of a list.
  if (column->num_fields() > 0) column = unwrap(arrow::Concatenate({column}));
  // It also judges integers by their type, and would refuse 1 as a decimal(10,2).
  if (to.kind == TypeKind::decimal && arrow::is_integer(column->type_id())) {
    ARROW_ASSIGN_OR_RAISE(column, arrow::compute::Cast(*column, arrow::decimal128(38, 0)));
  }
  ARROW_ASSIGN_OR_RAISE(column, arrow::compute::Cast(*column, type));
  try {
    if (store::has_refused_values(to)) store::conform(*as_batch(column), {{"value", to}}, 0);
  } catch (const Error& refusal) {
    return arrow::Status::Invalid(refusal.what());
  }
  return column;
}

// Arrow refuses a whole array for one value, so a stretch that fails is tried again in pieces.
ArrayPointer cast_each(const ArrayPointer& column, const ColumnType& to, const std::shared_ptr<arrow::DataType>& type) {
  constexpr std::int64_t pieces_per_stretch = 32;
  const auto length = column->length();
  if (column->null_count() < length) {
    auto whole = cast_all(column, to, type);
    if (whole.ok()) return std::move(whole).ValueUnsafe();
    if (whole.status().IsOutOfMemory()) store::check(whole.status());
    if (whole.status().IsInvalid() && length > 1) {
      const auto step = (length + pieces_per_stretch - 1) / pieces_per_stretch;
      arrow::ArrayVector pieces;
      for (std::int64_t first = 0; first < length; first += step) {
        pieces.push_back(cast_each(column->Slice(first, step), to, type));
      }
      return unwrap(arrow::Concatenate(pieces));
    }
  }
  return unwrap(arrow::MakeArrayOfNull(type, length));
}

std::string_view without_trailing_zeros(std::string_view number) {
  if (!number.contains('.') || number.find_first_of("eE") != std::string_view::npos) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  return number.ends_with('.') ? number.substr(0, number.size() - 1) : number;
}

// Arrow reads these from text exactly or not at all, but spells them its own way.
bool is_parsed_exactly(TypeKind kind) {
  using enum TypeKind;
  return kind == boolean || kind == date || kind == time || kind == timestamp;
}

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

// There and back, as Arrow is content to turn "007" into 7, or 2 into true.
ArrayPointer convert_values(const ArrayPointer& column, const ColumnType& from, const ColumnType& to,
                            Likeness likeness) {
  if (from == to) return column;
  auto converted = cast_each(column, to, store::arrow_type(to));
  const bool may_respell = from.kind == TypeKind::string && likeness == Likeness::value;
  if (converted->null_count() == converted->length() || (may_respell && is_parsed_exactly(to.kind))) return converted;

  const auto back = cast_each(converted, from, column->type());
  const auto hashes = hash_rows(*as_batch(column));
  const auto hashes_back = hash_rows(*as_batch(back));
  const auto is_same_number = [&](std::int64_t row) {
    const auto digits = [&](const ArrayPointer& texts) {
      return without_trailing_zeros(static_cast<const arrow::LargeStringArray&>(*texts).GetView(row));
    };
    return may_respell && back->IsValid(row) && digits(column) == digits(back);
  };
  arrow::Int64Builder picks;
  for (std::int64_t row = 0; row < column->length(); ++row) {
    store::check(hashes[row] == hashes_back[row] || is_same_number(row) ? picks.Append(row) : picks.AppendNull());
  }
  return unwrap(arrow::compute::Take(*converted, *unwrap(picks.Finish())));
}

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

}  // namespace tablecast::diff
