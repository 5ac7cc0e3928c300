#include "diff/conversion.h"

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
#include "diff/row_hash.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::query {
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

}  // namespace tablecast::query
