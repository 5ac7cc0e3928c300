#include "db/sqlite/types.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace tablecast::db::sqlite {

namespace {

// The rules of https://sqlite.org/datatype3.html, in their order.
Family affinity(std::string_view declared) {
  const auto lower = to_lower(declared);
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return lower.contains(part); });
  };
  if (has({"int"})) return Family::integer;
  if (has({"char", "clob", "text"})) return Family::text;
  if (has({"blob"}) || lower.empty()) return Family::any;
  return has({"real", "floa", "doub"}) ? Family::float64 : Family::numeric;
}

std::optional<ColumnType> decimal_type(std::string_view lower) {
  const auto open = lower.find('(');
  if (open == std::string_view::npos || !lower.ends_with(')')) return std::nullopt;
  const auto sizes = split(lower.substr(open + 1, lower.size() - open - 2), ",");
  const auto precision = parse_integer(trim(sizes.front())).value_or(0);
  const auto scale = sizes.size() > 1 ? parse_integer(trim(sizes[1])).value_or(-1) : 0;
  if (precision < 1 || precision > 38 || scale < 0 || scale > precision) return std::nullopt;
  return ColumnType{TypeKind::decimal, static_cast<int>(precision), static_cast<int>(scale)};
}

}  // namespace

SqlType parse_type(std::string_view declared, bool in_strict_table) {
  return {.family = in_strict_table && to_lower(declared) == "any" ? Family::any : affinity(declared),
          .name = std::string(declared),
          .holds_nan = false};
}

std::string spell_type(const SqlType& ideal) {
  switch (ideal.family) {
    case Family::boolean: return "BOOLEAN";
    case Family::integer: return "INTEGER";
    case Family::float32:
    case Family::float64: return "REAL";
    // A plain DECIMAL would round to a double.
    case Family::decimal: return formatted("DECIMAL_TEXT({},{})", *ideal.precision, ideal.scale);
    case Family::binary: return "BLOB";
    case Family::date: return "DATE";
    case Family::time: return "TIME";
    case Family::timestamp: return "TIMESTAMP";
    default: return "TEXT";
  }
}

// Times stay text: SQLite compares them as text, so a cursor works only in the form in which they are stored.
std::optional<ColumnType> frame_type(std::string_view declared) {
  const auto lower = to_lower(declared);
  if (lower == "boolean" || lower == "bool") return ColumnType{TypeKind::boolean};
  if (lower == "date") return ColumnType{TypeKind::date};
  if (lower == "blob") return ColumnType{TypeKind::binary};
  if (lower.starts_with("decimal") || lower.starts_with("numeric")) return decimal_type(lower);
  switch (affinity(lower)) {
    case Family::integer: return ColumnType{TypeKind::int64};
    case Family::float64: return ColumnType{TypeKind::float64};
    case Family::text: return ColumnType{TypeKind::string};
    default: return std::nullopt;
  }
}

}  // namespace tablecast::db::sqlite
