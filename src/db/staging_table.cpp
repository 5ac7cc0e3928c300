#include "db/staging_table.h"

#include "base/text.h"

namespace tablecast::db {
namespace {

// Nothing for an empty condition.
std::string clause(std::string_view keyword, const std::string& condition) {
  return condition.empty() ? "" : formatted(" {} {}", keyword, condition);
}

}  // namespace

StagingTable::StagingTable(SqlSession& database, StagingLayout layout)
    : database_(database), dialect_(database.dialect()), layout_(std::move(layout)) {
  database_.execute(formatted("CREATE TEMPORARY TABLE {} ({}){}", name(),
                              join(dialect_.staging_definitions(layout_), ", "), dialect_.temporary_table_options));
}

void StagingTable::load(const RowFeed& feed) const {
  auto columns = layout_.columns;
  columns.push_back(database_.new_column(layout_.number, integer_type(64, true), 0));
  database_.load({.name = name()}, columns, feed);
}

void StagingTable::index(const Names& analyzed) const {
  for (const auto& statement : {dialect_.index_staging(layout_), dialect_.analyze(name(), analyzed)}) {
    if (!statement.empty()) database_.execute(statement);
  }
}

void StagingTable::drop() const { database_.execute(dialect_.drop_temporary(name())); }

// Only keys and numbers are grouped, as a database may run out of sort memory on whole rows that hold large values.
StagingTable::Picked StagingTable::pick(std::string name, std::string_view extreme, const std::string& grouping,
                                        const std::string& condition) const {
  StagingTable numbers(database_, {.name = std::move(name), .number = layout_.number});
  const auto count =
      database_.execute(formatted("INSERT INTO {} SELECT {}({}) FROM {} AS s{} GROUP BY {}", numbers.name(), extreme,
                                  layout_.number, layout_.name, clause("WHERE", condition), grouping));
  return {std::move(numbers), count};
}

std::string StagingTable::lacks_number() const {
  return formatted("NOT EXISTS (SELECT 1 FROM {0} AS p WHERE p.{1} = t.{1})", name(), layout_.number);
}

// The staged column comes first, as a database may take the collation from the left.
std::string StagingTable::match(std::string_view alias) const {
  Names matches;
  for (const auto& key : layout_.keys) {
    matches.push_back(formatted("s.{} = {}.{}", dialect_.quoted(layout_.columns[key.column].name), alias,
                                dialect_.quoted(key.target_name)));
  }
  return matches.empty() ? "1 = 0" : join(matches, " AND ");
}

std::string StagingTable::has_key(const std::string& condition) const {
  return formatted("EXISTS (SELECT 1 FROM {} AS s WHERE {}{})", name(), match(), clause("AND", condition));
}

std::string StagingTable::lists_key(const std::string& condition) const {
  Names staged;
  Names target;
  for (const auto& key : layout_.keys) {
    staged.push_back(layout_.columns[key.column].name);
    target.push_back(key.target_name);
  }
  return formatted("({}) IN (SELECT {} FROM {} AS s{})", dialect_.listed("t", target), dialect_.listed("s", staged),
                   name(), clause("WHERE", condition));
}

std::string StagingTable::update(const std::string& table, const Assignments& assignments, const std::string& condition,
                                 TableRules rules) const {
  return dialect_.update(table, name(), assignments, match() + clause("AND", condition), rules);
}

std::string StagingTable::new_rows(const std::string& table, const std::string& values,
                                   const std::string& condition) const {
  return formatted("SELECT {} FROM {} AS s LEFT JOIN {} AS t ON {} WHERE t.{} IS NULL{}", values, name(), table,
                   match(), dialect_.quoted(layout_.keys.front().target_name), clause("AND", condition));
}

}  // namespace tablecast::db
