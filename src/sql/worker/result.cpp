#include "sql/worker/result.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>
#include <span>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/function/table/arrow/arrow_duck_schema.hpp>
#include <duckdb/main/client_context.hpp>

#include "base/text.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;
using TypeId = LogicalTypeId;

constexpr std::int64_t microseconds_per_day = 86'400'000'000;

// The export drops the offset of a TIMETZ, and gives the bytes of the others or the wrong sign.
void check_type(const LogicalType& type) {
  const TypeId id = type.id();
  if (id == TypeId::LIST || id == TypeId::MAP) return check_type(ListType::GetChildType(type));
  if (id == TypeId::ARRAY) return check_type(ArrayType::GetChildType(type));
  for (idx_t i = 0; id == TypeId::STRUCT && i < StructType::GetChildCount(type); ++i) {
    check_type(StructType::GetChildType(type, i));
  }
  constexpr std::array refused{TypeId::TIME_TZ, TypeId::UHUGEINT, TypeId::BIGNUM,          TypeId::BIT, TypeId::UNION,
                               TypeId::VARIANT, TypeId::GEOMETRY, TypeId::AGGREGATE_STATE, TypeId::TYPE};
  if (std::ranges::contains(refused, id)) {
    fail(Code::invalid,
         "A TIMETZ, UHUGEINT, BIGNUM, BIT, UNION, VARIANT or GEOMETRY cannot be stored. Cast it, as with ::VARCHAR");
  }
}

// The values of one flat vector that need a look before they are exported.
class ValueGuard {
 public:
  explicit ValueGuard(Vector& values) : values_(&values), id_(values.GetType().id()) {
    if (id_ == TypeId::LIST || id_ == TypeId::MAP) add_child(ListVector::GetEntry(values));
    if (id_ == TypeId::ARRAY) {
      array_size_ = ArrayType::GetSize(values.GetType());
      add_child(ArrayVector::GetEntry(values));
    }
    if (id_ != TypeId::STRUCT) return;
    for (const auto& field : StructVector::GetEntries(values)) add_child(*field);
  }

  bool is_needed() const {
    return !children_.empty() || is_timestamp() || id_ == TypeId::DATE || id_ == TypeId::INTERVAL ||
           id_ == TypeId::HUGEINT;
  }

  void check(idx_t row) const {
    if (FlatVector::IsNull(*values_, row)) return;
    if (is_timestamp()) return check_finite(at<std::int64_t>(row));
    if (id_ == TypeId::DATE) return check_finite(at<std::int32_t>(row));
    if (id_ == TypeId::INTERVAL) return normalize(at<interval_t>(row));
    if (id_ == TypeId::HUGEINT) return check_digits(row);
    list_entry_t items{row * array_size_, array_size_};
    if (id_ == TypeId::LIST || id_ == TypeId::MAP) items = at<list_entry_t>(row);
    for (const auto& child : children_) {
      for (idx_t item = 0; item < items.length; ++item) child.check(items.offset + item);
    }
  }

 private:
  void add_child(Vector& values) {
    if (ValueGuard child(values); child.is_needed()) children_.push_back(std::move(child));
  }

  bool is_timestamp() const {
    using enum TypeId;
    return id_ == TIMESTAMP || id_ == TIMESTAMP_TZ || id_ == TIMESTAMP_SEC || id_ == TIMESTAMP_MS ||
           id_ == TIMESTAMP_NS;
  }

  template <typename T>
  T& at(idx_t row) const {
    return reinterpret_cast<T*>(values_->GetData())[row];
  }

  template <typename T>
  static void check_finite(T value) {
    if (value == std::numeric_limits<T>::max() || value == -std::numeric_limits<T>::max()) {
      fail(Code::invalid, "An infinite date or timestamp cannot be stored. Make it NULL, or cast it to VARCHAR");
    }
  }

  // It is exported as a decimal(38,0), whatever its size.
  void check_digits(idx_t row) const {
    constexpr __int128 ten_to_the_19 = 10'000'000'000'000'000'000ULL;
    constexpr __int128 bound = ten_to_the_19 * ten_to_the_19;
    __int128 value = 0;
    std::memcpy(&value, values_->GetData() + row * sizeof value, sizeof value);
    if (value >= bound || value <= -bound) fail(Code::invalid, "A number may have 38 digits. Cast it to VARCHAR");
  }

  // Moves whole days out of the microseconds, which the export multiplies by 1000 unchecked.
  static void normalize(interval_t& interval) {
    if (interval.months != 0) {
      fail(Code::invalid, "An interval with months or years has no fixed length. Use days, or cast it to VARCHAR");
    }
    std::int64_t total = 0;
    if (__builtin_mul_overflow(interval.days, microseconds_per_day, &total) ||
        __builtin_add_overflow(total, interval.micros, &total)) {
      fail(Code::invalid, "The interval is too long to be stored. Cast it to VARCHAR");
    }
    interval = {0, static_cast<std::int32_t>(total / microseconds_per_day), total % microseconds_per_day};
  }

  Vector* values_;
  TypeId id_;
  idx_t array_size_ = 1;
  std::vector<ValueGuard> children_;
};

void guard_values(Vector& values, idx_t rows, std::string_view column, std::int64_t rows_before) {
  const ValueGuard guard(values);
  if (!guard.is_needed()) return;
  idx_t row = 0;
  try {
    for (; row < rows; ++row) guard.check(row);
  } catch (const Error& error) {
    throw error.at(formatted("Column '{}', row {}", column, rows_before + row + 1));
  }
}

// Arrow has no cast from intervals to durations, so both the schema and the data are rewritten before the import.
void declare_intervals_as_durations(ArrowSchema& schema) {
  if (std::string_view(schema.format) == "tin") schema.format = "tDu";
  for (auto* child : std::span(schema.children, schema.n_children)) declare_intervals_as_durations(*child);
}

void pack_intervals_as_durations(ArrowArray& array, const arrow::FieldVector& fields) {
  struct Exported {
    std::int32_t months;
    std::int32_t days;
    std::int64_t nanoseconds;
  };
  for (std::size_t i = 0; i < fields.size(); ++i) {
    ArrowArray& child = *array.children[i];
    pack_intervals_as_durations(child, fields[i]->type()->fields());
    if (fields[i]->type()->id() != arrow::Type::DURATION) continue;
    auto* bytes = static_cast<char*>(const_cast<void*>(child.buffers[1]));
    for (std::int64_t row = 0; row < child.offset + child.length; ++row) {
      Exported interval{};
      std::memcpy(&interval, bytes + row * sizeof interval, sizeof interval);
      // Wide, as the slot of a null may hold anything.
      const auto duration =
          static_cast<std::int64_t>(__int128{interval.days} * microseconds_per_day + interval.nanoseconds / 1000);
      std::memcpy(bytes + row * sizeof duration, &duration, sizeof duration);
    }
  }
}

vector<string> distinct_names(vector<string> names, bool renames_repeats) {
  std::set<std::string> taken;
  for (const auto& name : names) taken.insert(to_lower(name));
  std::set<std::string> seen;
  for (auto& name : names) {
    if (seen.insert(to_lower(name)).second) continue;
    if (!renames_repeats) {
      fail(Code::invalid,
           "Two columns are named '{0}', in any case. Give one another name with AS, leave it out as in * EXCLUDE "
           "(b.{0}), or join with USING ({0})",
           name);
    }
    int number = 1;
    while (!taken.insert(to_lower(formatted("{}_{}", name, number))).second) ++number;
    name += formatted("_{}", number);
  }
  return names;
}

std::shared_ptr<arrow::Schema> exported_schema(ClientContext& context, const vector<LogicalType>& types,
                                               const vector<string>& given_names, const ResultOptions& options) {
  const auto names = distinct_names(given_names, options.renames_repeats);
  for (idx_t i = 0; i < names.size(); ++i) {
    at_place(formatted("Column '{}'", names[i]), [&] { check_type(types[i]); });
  }
  ArrowSchema schema{};
  auto properties = context.GetClientProperties();
  ArrowConverter::ToArrowSchema(&schema, types, names, properties);
  declare_intervals_as_durations(schema);
  return store::unwrap(arrow::ImportSchema(&schema));
}

Schema stored_schema(const arrow::Schema& exported, const ResultOptions& options) {
  Schema schema = store::logical_schema(exported);
  for (std::size_t i = 0; i < std::min(schema.size(), options.whole_digits.size()); ++i) {
    auto& type = schema[i].type;
    if (type.kind != TypeKind::decimal) continue;
    type.precision = std::clamp(options.whole_digits[i] + type.scale, type.precision, most_decimal_digits);
  }
  return schema;
}

}  // namespace

Schema result_schema(ClientContext& context, const vector<LogicalType>& types, const vector<string>& names,
                     const ResultOptions& options) {
  return stored_schema(*exported_schema(context, types, names, options), options);
}

ResultReader::ResultReader(ClientContext& context, unique_ptr<QueryResult> result, const ResultOptions& options)
    : context_(context), result_(std::move(result)) {
  if (result_->HasError()) throw Refusal(result_->GetErrorObject());
  exported_ = exported_schema(context, result_->types, result_->names, options);
  schema_ = stored_schema(*exported_, options);
}

store::Batch ResultReader::next() {
  const auto chunk = result_ ? result_->Fetch() : nullptr;
  if (!chunk) {
    if (result_ && result_->HasError()) throw Refusal(result_->GetErrorObject());
    result_.reset();
    return nullptr;
  }
  for (idx_t i = 0; i < schema_.size(); ++i) guard_values(chunk->data[i], chunk->size(), schema_[i].name, rows_);
  ArrowArray array{};
  ArrowConverter::ToArrowArray(*chunk, &array, result_->client_properties,
                               ArrowTypeExtensionData::GetExtensionTypes(context_, result_->types));
  pack_intervals_as_durations(array, exported_->fields());
  auto batch = store::conform(*store::unwrap(arrow::ImportRecordBatch(&array, exported_)), schema_, rows_);
  rows_ += batch->num_rows();
  return batch;
}

}  // namespace tablecast::sql
