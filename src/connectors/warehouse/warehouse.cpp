#include "connectors/warehouse/warehouse.h"

#include <algorithm>

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace tablecast::connect::warehouse {

std::string Warehouse::quoted_path(const db::TablePath& table) const {
  std::vector<std::string> parts;
  for (const auto& part : {table.catalog, table.schema, table.name}) {
    if (!part.empty()) parts.push_back(quoted(part));
  }
  return join(parts, ".");
}

void Warehouse::transact(std::span<const Step> /*steps*/) { fail(Code::internal, "This service has no transactions"); }

std::string Warehouse::retype_statement(const db::TablePath& table, const db::SqlColumn& column) const {
  return formatted("ALTER TABLE {} ALTER COLUMN {} SET DATA TYPE {}", quoted_path(table), quoted(column.name),
                   column.type.name);
}

ColumnType Warehouse::staged_type(const db::SqlType& type) const {
  switch (type.family) {
    case db::Family::boolean: return {TypeKind::boolean};
    case db::Family::integer:
      return type.highest > INT64_MAX ? ColumnType{TypeKind::decimal, most_decimal_digits}
                                      : ColumnType{TypeKind::int64};
    case db::Family::float32: return {TypeKind::float32};
    case db::Family::float64: return {TypeKind::float64};
    case db::Family::decimal:
      if (!type.precision || *type.precision > most_decimal_digits) return {TypeKind::string};
      return {TypeKind::decimal, *type.precision, type.scale};
    case db::Family::binary: return {TypeKind::binary};
    case db::Family::date: return {TypeKind::date};
    case db::Family::time: return {TypeKind::time};
    case db::Family::timestamp: return {.kind = TypeKind::timestamp, .zone = type.zoned ? "UTC" : ""};
    case db::Family::array: return {.kind = TypeKind::list, .children = {{"item", staged_type(type.children[0].type)}}};
    default: return {TypeKind::string};
  }
}

std::string Warehouse::collated(const std::string& text, const std::string& collation) const {
  return formatted("COLLATE({}, {})", text, literal(collation));
}

std::vector<std::string> Warehouse::statements(const Write& write) const {
  if (write.kind == Write::Kind::merge) return {merge_statement(write, staged_source(*write.staged))};
  const auto table = quoted_path(write.table);
  if (write.kind == Write::Kind::sync) {
    return {formatted("DELETE FROM {} AS tablecast_t WHERE {}", table, is_not_staged(write)),
            merge_statement(write, staged_source(*write.staged))};
  }
  std::vector<std::string> statements;
  if (write.kind == Write::Kind::replace) statements.push_back(formatted("DELETE FROM {} WHERE TRUE", table));
  if (write.staged) {
    const auto rows = staged_select(write, staged_source(*write.staged));
    statements.push_back(formatted("INSERT INTO {} ({}) {}", table, column_list(write), rows));
  }
  return statements;
}

std::string Warehouse::staged_value(const Write& write, std::size_t column) const {
  return from_staged(formatted("tablecast_s.c{}", column), write.columns[column].type);
}

std::string Warehouse::exact(const std::string& value, const db::SqlColumn& column) const {
  return column.collation.empty() ? value : collated(value, "");
}

// The aliases are long, since in some services one hides a column of its name.
std::string Warehouse::has_staged_key(const Write& write) const {
  std::vector<std::string> matches;
  for (const auto key : write.keys) {
    const auto& column = write.columns[key];
    matches.push_back(formatted("{} = {}", exact("tablecast_t." + quoted(column.name), column),
                                exact(staged_value(write, key), column)));
  }
  return join(matches, " AND ");
}

std::string Warehouse::is_not_staged(const Write& write) const {
  return formatted("NOT EXISTS (SELECT 1 FROM {} AS tablecast_s WHERE {})", staged_source(*write.staged),
                   has_staged_key(write));
}

std::string Warehouse::column_list(const Write& write) const {
  std::vector<std::string> names(write.columns.size());
  std::ranges::transform(write.columns, names.begin(), [&](const auto& column) { return quoted(column.name); });
  return join(names, ", ");
}

std::string Warehouse::staged_select(const Write& write, const std::string& source) const {
  return formatted("SELECT {} FROM {} AS tablecast_s", staged_values(write), source);
}

std::string Warehouse::staged_values(const Write& write) const {
  std::vector<std::string> values(write.columns.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = staged_value(write, i);
  return join(values, ", ");
}

std::string Warehouse::merge_statement(const Write& write, const std::string& source) const {
  std::vector<std::string> assignments;
  for (std::size_t i = 0; i < write.columns.size(); ++i) {
    if (std::ranges::contains(write.keys, i)) continue;
    assignments.push_back(formatted("{} = {}", quoted(write.columns[i].name), staged_value(write, i)));
  }
  auto statement = formatted("MERGE INTO {} AS tablecast_t USING {} AS tablecast_s ON {}", quoted_path(write.table),
                             source, has_staged_key(write));
  if (write.has_removals()) statement += formatted(" WHEN MATCHED AND tablecast_s.{} THEN DELETE", removes_column);
  if (!assignments.empty()) statement += " WHEN MATCHED THEN UPDATE SET " + join(assignments, ", ");
  return formatted("{} WHEN NOT MATCHED{} THEN INSERT ({}) VALUES ({})", statement,
                   write.has_removals() ? formatted(" AND NOT tablecast_s.{}", removes_column) : "", column_list(write),
                   staged_values(write));
}

MappedFile::MappedFile(const DataFile& file) {
  const auto path = from_file_uri(file.uri);
  const auto descriptor = open_file(path, O_RDONLY);
  const auto size = std::filesystem::file_size(path);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (start == MAP_FAILED) fail_with_errno(formatted("Cannot read {}", path.string()));
  bytes_ = {static_cast<char*>(start), size};
}

MappedFile::~MappedFile() { ::munmap(bytes_.data(), bytes_.size()); }

}  // namespace tablecast::connect::warehouse
