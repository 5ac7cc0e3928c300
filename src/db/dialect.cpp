#include "db/dialect.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "db/table_name.h"

namespace tablecast::db {

Names StagingLayout::indexed_columns() const {
  Names names;
  for (const auto& key : keys) names.push_back(columns[key.column].name);
  if (!indexes_number) names.push_back(number);
  return names;
}

std::string Dialect::quoted(std::string_view name) const {
  if (name.contains('\0')) fail(Code::invalid, "A name cannot hold the character U+0000");
  if (name.size() > name_bytes) {
    fail(Code::invalid, "The name '{}' is longer than the {} bytes that this database keeps", name, name_bytes);
  }
  return enclosed(fold_name ? fold_name(name) : std::string(name), name_quote);
}

std::string Dialect::quoted_list(const Names& names) const {
  Names pieces(names.size());
  std::ranges::transform(names, pieces.begin(), [&](const std::string& name) { return quoted(name); });
  return join(pieces, ", ");
}

std::string Dialect::listed(std::string_view alias, const Names& columns) const {
  Names names;
  for (const auto& column : columns) names.push_back(formatted("{}.{}", alias, quoted(column)));
  return join(names, ", ");
}

std::string Dialect::update(const std::string& table, const std::string& source, const Assignments& assignments,
                            const std::string& condition, TableRules /*rules*/) const {
  Names parts;
  for (const auto& [column, value] : assignments) parts.push_back(quoted(column) + " = " + value);
  return formatted("UPDATE {} AS t SET {} FROM {} AS s WHERE {}", table, join(parts, ", "), source, condition);
}

std::string Dialect::insert(const std::string& table, const Names& columns, const std::string& query,
                            TableRules /*rules*/) const {
  return formatted("INSERT INTO {} ({}) {}", table, quoted_list(columns), query);
}

std::string Dialect::remove(const std::string& table, const std::string& condition) const {
  return formatted("DELETE FROM {} AS t WHERE {}", table, condition);
}

Names Dialect::staging_definitions(const StagingLayout& layout) const {
  Names definitions;
  for (const auto& column : layout.columns) definitions.push_back(quoted(column.name) + " " + type_clause(column));
  definitions.push_back(layout.number + (layout.indexes_number ? " BIGINT PRIMARY KEY" : " BIGINT"));
  return definitions;
}

std::string type_clause(const SqlColumn& column) {
  return column.collation.empty() ? column.type.name : column.type.name + " COLLATE " + column.collation;
}

}  // namespace tablecast::db
