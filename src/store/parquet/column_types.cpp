#include "store/parquet/column_types.h"

#include <algorithm>
#include <chrono>

#include <arrow/extension_type.h>
#include <arrow/type.h>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::store {
namespace {

TimeUnit logical_unit(arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::NANO) return TimeUnit::nano;
  return unit == arrow::TimeUnit::MICRO ? TimeUnit::micro : TimeUnit::milli;
}

arrow::TimeUnit::type arrow_unit(TimeUnit unit) {
  if (unit == TimeUnit::nano) return arrow::TimeUnit::NANO;
  return unit == TimeUnit::micro ? arrow::TimeUnit::MICRO : arrow::TimeUnit::MILLI;
}

// Polars knows no fixed offsets. The instants stay the same.
std::string logical_zone(const std::string& zone) {
  if (zone.empty() || zone == "UTC") return zone;
  if (zone == "Z" || zone.starts_with('+') || zone.starts_with('-')) return "UTC";
  try {
    std::chrono::locate_zone(zone);
  } catch (const std::runtime_error&) {
    fail(Code::invalid, "'{}' is not a time zone", zone);
  }
  return zone;
}

ColumnType logical_decimal(const arrow::DecimalType& type) {
  if (type.precision() > most_decimal_digits || type.scale() < 0 || type.scale() > type.precision())
    return {TypeKind::string};
  return {.kind = TypeKind::decimal, .precision = type.precision(), .scale = type.scale()};
}

ColumnType logical_type(const arrow::DataType& type, int depth);

ColumnType logical_struct(const arrow::DataType& type, int depth) {
  if (type.num_fields() == 0) fail(Code::invalid, "A struct with no fields cannot be stored");
  ColumnType structure{TypeKind::structure};
  for (const auto& field : type.fields()) {
    structure.children.push_back({field->name(), logical_type(*field->type(), depth + 1)});
  }
  return structure;
}

ColumnType logical_type(const arrow::DataType& type, int depth) {
  if (depth > limits::column_nesting) fail(Code::too_large, "It is nested over {} levels deep", limits::column_nesting);
  using arrow::Type;
  switch (type.id()) {
    case Type::NA: return {TypeKind::null};
    case Type::BOOL: return {TypeKind::boolean};
    case Type::INT8: return {TypeKind::int8};
    case Type::INT16: return {TypeKind::int16};
    case Type::INT32: return {TypeKind::int32};
    case Type::INT64: return {TypeKind::int64};
    case Type::UINT8: return {TypeKind::uint8};
    case Type::UINT16: return {TypeKind::uint16};
    case Type::UINT32: return {TypeKind::uint32};
    case Type::UINT64: return {TypeKind::uint64};
    case Type::HALF_FLOAT:
    case Type::FLOAT: return {TypeKind::float32};
    case Type::DOUBLE: return {TypeKind::float64};
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256: return logical_decimal(static_cast<const arrow::DecimalType&>(type));
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW: return {TypeKind::string};
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY: return {TypeKind::binary};
    case Type::DATE32:
    case Type::DATE64: return {TypeKind::date};
    case Type::TIME32:
    case Type::TIME64: return {TypeKind::time};
    case Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
      return {.kind = TypeKind::timestamp,
              .unit = logical_unit(timestamp.unit()),
              .zone = logical_zone(timestamp.timezone())};
    }
    case Type::DURATION:
      return {.kind = TypeKind::duration, .unit = logical_unit(static_cast<const arrow::DurationType&>(type).unit())};
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::MAP:
      return {.kind = TypeKind::list, .children = {{"item", logical_type(*type.field(0)->type(), depth + 1)}}};
    case Type::STRUCT: return logical_struct(type, depth);
    case Type::DICTIONARY: return logical_type(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth);
    case Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(type);
      if (extension.extension_name() == "arrow.uuid") return {TypeKind::string};
      return logical_type(*extension.storage_type(), depth);
    }
    default: fail(Code::invalid, "Its type, {}, cannot be stored. Cast it to text or a number", type.ToString());
  }
}

arrow::FieldVector arrow_fields(const Schema& schema) {
  arrow::FieldVector fields;
  for (const auto& column : schema) fields.push_back(arrow::field(column.name, arrow_type(column.type)));
  return fields;
}

}  // namespace

Schema logical_schema(const arrow::Schema& schema) {
  Schema logical;
  for (const auto& field : schema.fields()) {
    at_place(formatted("Column '{}'", field->name()),
             [&] { logical.push_back({field->name(), logical_type(*field->type(), 0)}); });
  }
  check_column_names(logical);
  return logical;
}

std::shared_ptr<arrow::DataType> arrow_type(const ColumnType& type) {
  switch (type.kind) {
    case TypeKind::null: return arrow::null();
    case TypeKind::boolean: return arrow::boolean();
    case TypeKind::int8: return arrow::int8();
    case TypeKind::int16: return arrow::int16();
    case TypeKind::int32: return arrow::int32();
    case TypeKind::int64: return arrow::int64();
    case TypeKind::uint8: return arrow::uint8();
    case TypeKind::uint16: return arrow::uint16();
    case TypeKind::uint32: return arrow::uint32();
    case TypeKind::uint64: return arrow::uint64();
    case TypeKind::float32: return arrow::float32();
    case TypeKind::float64: return arrow::float64();
    case TypeKind::decimal:
      if (type.precision < 1 || type.precision > most_decimal_digits) break;
      return arrow::decimal128(type.precision, type.scale);
    case TypeKind::string: return arrow::large_utf8();
    case TypeKind::binary: return arrow::large_binary();
    case TypeKind::date: return arrow::date32();
    case TypeKind::time: return arrow::time64(arrow::TimeUnit::MICRO);
    case TypeKind::timestamp: return arrow::timestamp(arrow_unit(type.unit), type.zone);
    case TypeKind::duration: return arrow::duration(arrow_unit(type.unit));
    case TypeKind::list: return arrow::large_list(arrow_type(type.children.at(0).type));
    case TypeKind::structure: return arrow::struct_(arrow_fields(type.children));
  }
  fail(Code::invalid, "{} cannot be stored", to_string(type));
}

std::shared_ptr<arrow::Schema> arrow_schema(const Schema& schema) { return arrow::schema(arrow_fields(schema)); }

bool has_refused_values(const ColumnType& type) {
  return type.kind == TypeKind::time ||
         (type.kind == TypeKind::timestamp && type.unit == TimeUnit::nano && !type.zone.empty()) ||
         std::ranges::any_of(type.children, has_refused_values, &Column::type);
}

}  // namespace tablecast::store
