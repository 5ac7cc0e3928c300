#include "connect/warehouse/warehouse.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::warehouse {

std::string Warehouse::quoted_path(const TablePath& table) const {
  std::vector<std::string> parts;
  for (const auto& part : {table.catalog, table.schema, table.name}) {
    if (!part.empty()) parts.push_back(quoted(part));
  }
  return join(parts, ".");
}

void Warehouse::transact(std::span<const Step> /*steps*/) { fail(Code::internal, "This service has no transactions"); }

std::string Warehouse::retype_statement(const TablePath& table, const sql::SqlColumn& column) const {
  return formatted("ALTER TABLE {} ALTER COLUMN {} SET DATA TYPE {}", quoted_path(table), quoted(column.name),
                   column.type.name);
}

ColumnType Warehouse::staged_type(const sql::SqlType& type) const {
  constexpr int most_digits = 38;
  switch (type.family) {
    case sql::Family::boolean: return {TypeKind::boolean};
    case sql::Family::integer:
      return type.highest > INT64_MAX ? ColumnType{TypeKind::decimal, most_digits} : ColumnType{TypeKind::int64};
    case sql::Family::float32: return {TypeKind::float32};
    case sql::Family::float64: return {TypeKind::float64};
    case sql::Family::decimal:
      if (!type.precision || *type.precision > most_digits) return {TypeKind::string};
      return {TypeKind::decimal, *type.precision, type.scale};
    case sql::Family::binary: return {TypeKind::binary};
    case sql::Family::date: return {TypeKind::date};
    case sql::Family::time: return {TypeKind::time};
    case sql::Family::timestamp: return {.kind = TypeKind::timestamp, .zone = type.zoned ? "UTC" : ""};
    case sql::Family::array:
      return {.kind = TypeKind::list, .children = {{"item", staged_type(type.children[0].type)}}};
    default: return {TypeKind::string};
  }
}

std::vector<std::string> Warehouse::statements(const Write& write) const {
  if (write.kind == Write::Kind::merge) return {merge_statement(write, staged_source(*write.staged))};
  const auto table = quoted_path(write.table);
  std::vector<std::string> statements;
  if (write.kind == Write::Kind::replace) statements.push_back(formatted("DELETE FROM {} WHERE TRUE", table));
  if (write.staged) {
    const auto rows = staged_select(write, staged_source(*write.staged));
    statements.push_back(formatted("INSERT INTO {} ({}) {}", table, column_list(write), rows));
  }
  return statements;
}

std::string Warehouse::column_list(const Write& write) const {
  std::vector<std::string> names(write.columns.size());
  std::ranges::transform(write.columns, names.begin(), [&](const auto& column) { return quoted(column.name); });
  return join(names, ", ");
}

std::string Warehouse::staged_select(const Write& write, const std::string& source) const {
  return formatted("SELECT {} FROM {} AS tablecast_s", join(staged_values(write), ", "), source);
}

std::vector<std::string> Warehouse::staged_values(const Write& write) const {
  std::vector<std::string> values(write.columns.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = from_staged(formatted("tablecast_s.c{}", i), write.columns[i].type);
  return values;
}

// The aliases are long, since in BigQuery one hides a column of its name.
std::string Warehouse::merge_statement(const Write& write, const std::string& source) const {
  const auto values = staged_values(write);
  std::vector<std::string> matches;
  std::vector<std::string> assignments;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto equation = formatted("{} = {}", quoted(write.columns[i].name), values[i]);
    std::ranges::contains(write.keys, i) ? matches.push_back("tablecast_t." + equation)
                                         : assignments.push_back(equation);
  }
  auto statement = formatted("MERGE INTO {} AS tablecast_t USING {} AS tablecast_s ON {}", quoted_path(write.table),
                             source, join(matches, " AND "));
  if (write.has_removals()) statement += formatted(" WHEN MATCHED AND tablecast_s.{} THEN DELETE", removes_column);
  if (!assignments.empty()) statement += " WHEN MATCHED THEN UPDATE SET " + join(assignments, ", ");
  return formatted("{} WHEN NOT MATCHED{} THEN INSERT ({}) VALUES ({})", statement,
                   write.has_removals() ? formatted(" AND NOT tablecast_s.{}", removes_column) : "", column_list(write),
                   join(values, ", "));
}

}  // namespace tablecast::connect::warehouse
