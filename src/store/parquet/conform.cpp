#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "base/encoding.h"
#include "base/error.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::store {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

ArrayPointer uuids_as_text(const arrow::FixedSizeBinaryArray& uuids) {
  arrow::LargeStringBuilder texts;
  for (const auto uuid : uuids) {
    if (!uuid) {
      check(texts.AppendNull());
      continue;
    }
    auto text = to_hex(*uuid);
    for (const int dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
    check(texts.Append(text));
  }
  return unwrap(texts.Finish());
}

std::shared_ptr<arrow::DataType> with_fields(const arrow::DataType& type, const arrow::FieldVector& fields) {
  switch (type.id()) {
    case arrow::Type::STRUCT: return arrow::struct_(fields);
    case arrow::Type::LIST: return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST: return arrow::large_list(fields[0]);
    case arrow::Type::MAP: return std::make_shared<arrow::MapType>(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0], static_cast<const arrow::FixedSizeListType&>(type).list_size());
    default: fail(Code::invalid, "A table cannot hold the type {}", type.ToString());
  }
}

// At any depth, since Arrow's cast would take a UUID's bytes for its text.
ArrayPointer without_extensions(const ArrayPointer& column) {
  if (column->type_id() == arrow::Type::EXTENSION) {
    const auto& extension = static_cast<const arrow::ExtensionArray&>(*column);
    if (extension.extension_type()->extension_name() != "arrow.uuid") return without_extensions(extension.storage());
    return uuids_as_text(static_cast<const arrow::FixedSizeBinaryArray&>(*extension.storage()));
  }
  const auto data = column->data()->Copy();
  auto fields = column->type()->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    data->child_data[i] = without_extensions(arrow::MakeArray(data->child_data[i]))->data();
    if (!data->child_data[i]->type->Equals(fields[i]->type()))
      fields[i] = fields[i]->WithType(data->child_data[i]->type);
  }
  if (fields == column->type()->fields()) return column;
  data->type = with_fields(*column->type(), fields);
  return arrow::MakeArray(data);
}

ArrayPointer cast_exactly(const ArrayPointer& column, const std::shared_ptr<arrow::DataType>& type) {
  if (column->type()->Equals(*type, true)) return column;
  return unwrap(arrow::compute::Cast(*without_extensions(column), type, arrow::compute::CastOptions::Safe()));
}

void check_values(const arrow::Array& column, const ColumnType& type) {
  constexpr std::int64_t microseconds_per_day = 86'400'000'000;
  if (!has_refused_values(type)) return;
  if (type.kind == TypeKind::list) {
    check_values(*unwrap(static_cast<const arrow::LargeListArray&>(column).Flatten()), type.children[0].type);
  } else if (type.kind == TypeKind::structure) {
    const auto fields = unwrap(static_cast<const arrow::StructArray&>(column).Flatten());
    for (std::size_t i = 0; i < fields.size(); ++i) check_values(*fields[i], type.children[i].type);
  } else {
    const auto* values = column.data()->GetValues<std::int64_t>(1);
    for (std::int64_t row = 0; row < column.length(); ++row) {
      if (column.IsNull(row)) continue;
      if (type.kind == TypeKind::time && (values[row] < 0 || values[row] >= microseconds_per_day)) {
        fail(Code::invalid, "A time of day must lie before 24:00:00. Store it as a duration or as text");
      }
      if (type.kind == TypeKind::timestamp && values[row] % 1000 != 0) {
        fail(Code::invalid, "A timestamp with a time zone holds whole microseconds. Round it, or drop the zone");
      }
    }
  }
}

ArrayPointer conform_column(const ArrayPointer& column, const ColumnType& type) {
  auto canonical = cast_exactly(column, arrow_type(type));
  check_values(*canonical, type);
  return canonical;
}

// Arrow does not say which value it refused, so halves are tried until one row is left.
std::int64_t first_refused_row(const ArrayPointer& column, const ColumnType& type) {
  std::int64_t first = 0;
  for (std::int64_t count = column->length(); count > 1;) {
    const std::int64_t half = count / 2;
    try {
      conform_column(column->Slice(first, half), type);
      first += half;
      count -= half;
    } catch (const Error&) {
      count = half;
    }
  }
  return first;
}

}  // namespace

Batch conform(const arrow::RecordBatch& batch, const Schema& schema, std::int64_t rows_before) {
  if (batch.num_columns() != std::ssize(schema)) {
    fail(Code::invalid, "Expected {} columns, but found {}", schema.size(), batch.num_columns());
  }
  std::vector<ArrayPointer> columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    try {
      columns.push_back(conform_column(batch.column(i), schema[i].type));
    } catch (const Error& error) {
      const auto row = rows_before + first_refused_row(batch.column(i), schema[i].type) + 1;
      throw error.at(formatted("Column '{}', row {}", schema[i].name, row));
    }
  }
  return arrow::RecordBatch::Make(arrow_schema(schema), batch.num_rows(), std::move(columns));
}

}  // namespace tablecast::store
