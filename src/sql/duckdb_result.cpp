#include "sql/duckdb_result.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>
#include <span>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "sql/duckdb_pool.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::sql::duckdb {
namespace {

constexpr std::int64_t microseconds_per_day = 86'400'000'000;

// The export drops the offset of a TIMETZ, and gives the bytes of the others or the wrong sign.
void check_type(Type type) {
  const TypeId id = api().get_type_id(type);
  if (id == TypeId::list || id == TypeId::map) return check_type(own(api().list_type_child_type(type)).get());
  if (id == TypeId::array) return check_type(own(api().array_type_child_type(type)).get());
  for (Index i = 0; id == TypeId::structure && i < api().struct_type_child_count(type); ++i) {
    check_type(own(api().struct_type_child_type(type, i)).get());
  }
  const bool is_plain = id > TypeId::invalid && id <= TypeId::uuid;
  if (!is_plain && id != TypeId::timestamp_tz && id != TypeId::time_ns && id != TypeId::null) {
    fail(Code::invalid,
         "A TIMETZ, UHUGEINT, BIGNUM, BIT, UNION, VARIANT or GEOMETRY cannot be stored. Cast it, as with ::VARCHAR");
  }
}

// The values of one vector that need a look before they are exported.
class ValueGuard {
 public:
  explicit ValueGuard(Vector vector)
      : data_(api().vector_get_data(vector)), validity_(api().vector_get_validity(vector)) {
    const auto type = own(api().vector_get_column_type(vector));
    id_ = api().get_type_id(type.get());
    if (id_ == TypeId::list || id_ == TypeId::map) add_child(api().list_vector_get_child(vector));
    if (id_ == TypeId::array) {
      array_size_ = api().array_type_array_size(type.get());
      add_child(api().array_vector_get_child(vector));
    }
    for (Index i = 0; id_ == TypeId::structure && i < api().struct_type_child_count(type.get()); ++i) {
      add_child(api().struct_vector_get_child(vector, i));
    }
  }

  bool is_needed() const {
    return !children_.empty() || is_timestamp() || id_ == TypeId::date || id_ == TypeId::interval ||
           id_ == TypeId::hugeint;
  }

  void check(Index row) const {
    if (validity_ != nullptr && (validity_[row / 64] >> (row % 64) & 1) == 0) return;
    if (is_timestamp()) return check_finite(at<std::int64_t>(row));
    if (id_ == TypeId::date) return check_finite(at<std::int32_t>(row));
    if (id_ == TypeId::interval) return normalize(at<Interval>(row));
    if (id_ == TypeId::hugeint) return check_digits(row);
    ListEntry items{row * array_size_, array_size_};
    if (id_ == TypeId::list || id_ == TypeId::map) items = at<ListEntry>(row);
    for (const auto& child : children_) {
      for (Index item = 0; item < items.length; ++item) child.check(items.offset + item);
    }
  }

 private:
  void add_child(Vector vector) {
    if (ValueGuard child(vector); child.is_needed()) children_.push_back(std::move(child));
  }

  bool is_timestamp() const {
    using enum TypeId;
    return id_ == timestamp || id_ == timestamp_tz || id_ == timestamp_s || id_ == timestamp_ms || id_ == timestamp_ns;
  }

  template <typename T>
  T& at(Index row) const {
    return static_cast<T*>(data_)[row];
  }

  template <typename T>
  static void check_finite(T value) {
    if (value == std::numeric_limits<T>::max() || value == -std::numeric_limits<T>::max()) {
      fail(Code::invalid, "An infinite date or timestamp cannot be stored. Make it NULL, or cast it to VARCHAR");
    }
  }

  // It is exported as a decimal(38,0), whatever its size.
  void check_digits(Index row) const {
    constexpr __int128 ten_to_the_19 = 10'000'000'000'000'000'000ULL;
    constexpr __int128 bound = ten_to_the_19 * ten_to_the_19;
    __int128 value = 0;
    std::memcpy(&value, static_cast<const char*>(data_) + row * sizeof value, sizeof value);
    if (value >= bound || value <= -bound) fail(Code::invalid, "A number may have 38 digits. Cast it to VARCHAR");
  }

  // Moves whole days out of the microseconds, which the export multiplies by 1000 unchecked.
  static void normalize(Interval& interval) {
    if (interval.months != 0) {
      fail(Code::invalid, "An interval with months or years has no fixed length. Use days, or cast it to VARCHAR");
    }
    std::int64_t total = 0;
    if (__builtin_mul_overflow(interval.days, microseconds_per_day, &total) ||
        __builtin_add_overflow(total, interval.microseconds, &total)) {
      fail(Code::invalid, "The interval is too long to be stored. Cast it to VARCHAR");
    }
    interval = {0, static_cast<std::int32_t>(total / microseconds_per_day), total % microseconds_per_day};
  }

  void* data_;
  const std::uint64_t* validity_;
  TypeId id_;
  Index array_size_ = 1;
  std::vector<ValueGuard> children_;
};

void guard_values(Vector vector, Index rows, std::string_view column, std::int64_t rows_before) {
  const ValueGuard guard(vector);
  if (!guard.is_needed()) return;
  Index row = 0;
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

std::vector<std::string> distinct_names(std::vector<std::string> names, bool renames_repeats) {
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

}  // namespace

std::vector<int> whole_digits_of(Connection connection, const std::string& select) {
  Owned<Statement> statement(api().destroy_prepare);
  std::vector<int> digits;
  if (api().prepare(connection, select.c_str(), statement.address()) != State::success) return digits;
  for (Index i = 0; i < api().prepared_statement_column_count(statement.get()); ++i) {
    const auto type = own(api().prepared_statement_column_logical_type(statement.get(), i));
    digits.push_back(api().decimal_width(type.get()) - api().decimal_scale(type.get()));
  }
  return digits;
}

ResultReader::ResultReader(Connection connection, const std::string& select, const ResultOptions& options) {
  api().connection_get_arrow_options(connection, options_.address());
  if (api().prepare(connection, select.c_str(), statement_.address()) != State::success) {
    throw Refusal(api().prepare_error(statement_.get()));
  }
  if (api().execute_prepared_streaming(statement_.get(), result_.address()) != State::success) {
    throw Refusal(api().result_error(result_.address()));
  }
  describe(options);
}

void ResultReader::describe(const ResultOptions& options) {
  std::vector<std::string> given;
  for (Index i = 0; i < api().column_count(result_.address()); ++i)
    given.emplace_back(api().column_name(result_.address(), i));
  const auto distinct = distinct_names(std::move(given), options.renames_repeats);
  std::vector<Owned<Type>> owned;
  std::vector<Type> types;
  std::vector<const char*> names;
  for (Index i = 0; i < distinct.size(); ++i) {
    names.push_back(distinct[i].c_str());
    types.push_back(owned.emplace_back(own(api().column_logical_type(result_.address(), i))).get());
    at_place(formatted("Column '{}'", names.back()), [&] { check_type(types.back()); });
  }
  ArrowSchema schema{};
  check(api().to_arrow_schema(options_.get(), types.data(), names.data(), types.size(), &schema));
  declare_intervals_as_durations(schema);
  exported_ = store::unwrap(arrow::ImportSchema(&schema));
  schema_ = store::logical_schema(*exported_);
  for (std::size_t i = 0; i < std::min(schema_.size(), options.whole_digits.size()); ++i) {
    auto& type = schema_[i].type;
    if (type.kind != TypeKind::decimal) continue;
    type.precision = std::clamp(options.whole_digits[i] + type.scale, type.precision, most_decimal_digits);
  }
}

store::Batch ResultReader::next() {
  if (has_ended_) return nullptr;
  const Owned chunk(api().destroy_data_chunk, api().fetch_chunk(result_.get()));
  if (chunk.get() == nullptr) {
    if (const char* message = api().result_error(result_.address())) throw Refusal(message);
    has_ended_ = true;
    return nullptr;
  }
  const Index rows = api().data_chunk_get_size(chunk.get());
  for (Index i = 0; i < schema_.size(); ++i) {
    guard_values(api().data_chunk_get_vector(chunk.get(), i), rows, schema_[i].name, rows_);
  }
  ArrowArray array{};
  check(api().data_chunk_to_arrow(options_.get(), chunk.get(), &array));
  pack_intervals_as_durations(array, exported_->fields());
  auto batch = store::conform(*store::unwrap(arrow::ImportRecordBatch(&array, exported_)), schema_, rows_);
  rows_ += batch->num_rows();
  return batch;
}

}  // namespace tablecast::sql::duckdb
