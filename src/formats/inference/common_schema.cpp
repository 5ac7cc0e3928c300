#include "formats/inference/common_schema.h"

#include <algorithm>

namespace tablecast::formats {
namespace {

using enum TypeKind;

bool is_signed(TypeKind kind) { return kind >= int8 && kind <= int64; }
bool is_unsigned(TypeKind kind) { return kind >= uint8 && kind <= uint64; }
bool is_integer(TypeKind kind) { return is_signed(kind) || is_unsigned(kind); }
bool is_float(TypeKind kind) { return kind == float32 || kind == float64; }

std::optional<ColumnType> common_number(const ColumnType& a, const ColumnType& b) {
  const auto both = [&](const auto& is) { return is(a.kind) && is(b.kind); };
  if (both(is_signed) || both(is_unsigned)) return ColumnType{std::max(a.kind, b.kind)};
  if (both(is_integer) && a.kind != uint64 && b.kind != uint64) return ColumnType{int64};
  if (both([](TypeKind kind) { return is_integer(kind) || kind == decimal; })) {
    return ColumnType{.kind = decimal, .precision = most_decimal_digits, .scale = std::max(a.scale, b.scale)};
  }
  if (both([](TypeKind kind) { return is_integer(kind) || is_float(kind); })) return ColumnType{float64};
  return std::nullopt;
}

// Casting to it still checks each value: not every integer is a float64.
std::optional<ColumnType> common_type(const ColumnType& a, const ColumnType& b) {
  if (a == b || b.kind == null) return a;
  if (a.kind == null) return b;
  if (a.kind != b.kind || a.kind == decimal) return common_number(a, b);
  if (a.zone != b.zone || !std::ranges::equal(a.children, b.children, {}, &Column::name, &Column::name)) {
    return std::nullopt;
  }
  ColumnType common = a;
  common.unit = std::max(a.unit, b.unit);
  for (std::size_t index = 0; index < a.children.size(); ++index) {
    const auto child = common_type(a.children[index].type, b.children[index].type);
    if (!child) return std::nullopt;
    common.children[index].type = *child;
  }
  return common;
}

}  // namespace

CommonSchema::CommonSchema(std::span<const Scan> frames) {
  for (const auto& frame : frames) {
    for (const auto& column : frame.schema) {
      auto& type = columns_.try_emplace(column.name, columns_.size(), column.type).first->second.type;
      if (type) type = common_type(*type, column.type);
    }
  }
}

Schema CommonSchema::of(Schema own) const {
  for (auto& column : own) column.type = columns_.at(column.name).type.value_or(column.type);
  std::ranges::sort(own, {}, [&](const Column& column) { return columns_.at(column.name).place; });
  return own;
}

}  // namespace tablecast::formats
