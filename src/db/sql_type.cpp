#include "db/sql_type.h"

#include <algorithm>

#include "value/convert.h"
#include "value/number_text.h"

namespace tablecast::db {
namespace {

SqlType as_decimal(const SqlType& type) {
  if (type.family == Family::decimal) return type;
  std::string highest;
  append_integer(highest, type.highest);
  return {.family = Family::decimal, .precision = static_cast<int>(highest.size())};
}

SqlType decimal_for_both(const SqlType& one, const SqlType& other) {
  const int scale = std::max(one.scale, other.scale);
  const int whole = std::max(*one.precision - one.scale, *other.precision - other.scale);
  return {.family = Family::decimal, .precision = whole + scale, .scale = scale};
}

std::optional<SqlType> wider_number(const SqlType& type, const SqlType& source, const Value& value) {
  if (type.family == Family::decimal && !type.precision) return std::nullopt;
  if (source.family == Family::float32 || source.family == Family::float64) {
    if (type.family == Family::integer) return SqlType{Family::float64};
    Arena arena;
    const auto digits = *Digits::parse(to_decimal(value, arena).digits);
    const auto scale = static_cast<int>(digits.fraction.size());
    return decimal_for_both(type, {.precision = static_cast<int>(digits.whole.size()) + scale, .scale = scale});
  }
  if (type.family == Family::integer && source.family == Family::integer) {
    const SqlType both{.family = Family::integer,
                       .lowest = std::min(type.lowest, source.lowest),
                       .highest = std::max(type.highest, source.highest)};
    return both.lowest < 0 && both.highest > INT64_MAX ? as_decimal(both) : both;
  }
  if (source.family != Family::integer && source.family != Family::decimal) return std::nullopt;
  return decimal_for_both(as_decimal(type), as_decimal(source));
}

// Doubling keeps a column short enough for its indexes, without a change for each longer value.
SqlType longer(const SqlType& type) {
  if (type.most_characters < INT64_MAX) return {.family = type.family, .most_characters = type.most_characters * 2 + 1};
  return {.family = type.family, .most_bytes = type.most_bytes < INT32_MAX ? type.most_bytes * 2 + 1 : INT64_MAX};
}

}  // namespace

SqlType integer_type(int bits, bool is_signed) {
  const Int128 values = Int128{1} << bits;
  const Int128 lowest = is_signed ? -values / 2 : 0;
  return {.family = Family::integer, .lowest = lowest, .highest = lowest + values - 1};
}

SqlType ideal_type(const ColumnType& type) {
  switch (type.kind) {
    case TypeKind::null:
    case TypeKind::string: break;
    case TypeKind::boolean: return {Family::boolean};
    case TypeKind::int8: return integer_type(8, true);
    case TypeKind::int16: return integer_type(16, true);
    case TypeKind::int32: return integer_type(32, true);
    case TypeKind::int64: return integer_type(64, true);
    case TypeKind::uint8: return integer_type(8, false);
    case TypeKind::uint16: return integer_type(16, false);
    case TypeKind::uint32: return integer_type(32, false);
    case TypeKind::uint64: return integer_type(64, false);
    case TypeKind::float32: return {Family::float32};
    case TypeKind::float64: return {Family::float64};
    case TypeKind::decimal: return {.family = Family::decimal, .precision = type.precision, .scale = type.scale};
    case TypeKind::binary: return {Family::binary};
    case TypeKind::date: return {Family::date};
    case TypeKind::time: return {Family::time};
    case TypeKind::timestamp: return {.family = Family::timestamp, .zoned = !type.zone.empty()};
    case TypeKind::duration: return {Family::interval};
    case TypeKind::list: return {.family = Family::array, .children = {{.type = ideal_type(type.children[0].type)}}};
    case TypeKind::structure: return {Family::json};
  }
  return {Family::text};
}

std::optional<SqlType> wider_type(const SqlType& type, const ColumnType& source, const Value& value) {
  switch (type.family) {
    case Family::integer:
    case Family::decimal: return wider_number(type, ideal_type(source), value);
    case Family::float32: return SqlType{Family::float64};
    case Family::text:
    case Family::binary: return longer(type);
    case Family::date: return SqlType{Family::timestamp};
    case Family::time:
    case Family::timestamp:
    case Family::interval:
      if (type.second_digits >= 6) return std::nullopt;
      return SqlType{.family = type.family, .id = type.id, .zoned = type.zoned};
    default: return std::nullopt;
  }
}

}  // namespace tablecast::db
