#include "connect/sql/merge.h"

#include <algorithm>

#include "base/text.h"
#include "connect/sql/table_plan.h"

namespace tablecast::connect::sql {

// In the statements, the table is `t` and the staged rows are `s`.
Merge::Merge(SqlSession& database, const TableName& table, const ColumnMap& map, TargetRows& rows, std::size_t number)
    : database_(database),
      map_(map),
      table_(database.quoted(table)),
      staged_(formatted("tablecast_staged_{}", number)) {
  std::vector<std::string> matches;
  for (std::size_t i = 0; i < map.columns.size(); ++i) {
    const auto name = database.quoted(map.columns[i].name);
    const auto family = map.columns[i].type.family;
    const bool is_key = std::ranges::contains(map.keys, i);
    values_.push_back("s." + name);
    if (is_key) {
      keys_.push_back(name);
      matches.push_back(formatted("t.{0} = s.{0}", name));
    }
    // A collation may match a key that is spelled otherwise.
    if (!is_key || family == Family::text || family == Family::other) {
      assignments_.push_back(formatted("{1}{0} = s.{0}", name, is_mysql() ? "t." : ""));
    }
  }
  match_ = join(matches, " AND ");
  stage(rows);
  drop_superseded(rows.number());
}

// Each row, with its number and whether it removes its key.
void Merge::stage(TargetRows& rows) {
  auto columns = map_.columns;
  std::vector<std::string> definitions;
  definitions.reserve(columns.size());
  for (auto column : columns) {
    // Outside a strict table, SQLite's ANY turns text into numbers.
    if (column.type.family == Family::any) column.type.name.clear();
    // Unless told, older servers put the current time in the place of a null TIMESTAMP.
    definitions.push_back(column_definition(database_, column) + " NULL");
  }
  if (is_mysql()) drop("IF EXISTS " + staged_);  // There it outlives a rollback.
  database_.execute(
      formatted("CREATE TEMPORARY TABLE {} ({}, tablecast_row BIGINT PRIMARY KEY, tablecast_removes BIGINT)", staged_,
                join(definitions, ", ")));
  for (const auto* name : {"tablecast_row", "tablecast_removes"}) {
    columns.push_back(database_.new_column(name, integer_type(64, true), 0));
  }
  std::vector<Value> values;
  database_.load({.name = staged_}, columns, [&]() -> Row {
    const Row row = rows.next();
    if (row.empty()) return {};
    if (rows.op() == RowOp::truncate) last_truncate_ = rows.number();
    has_removals_ |= rows.op() == RowOp::remove;
    values.assign(row.begin(), row.end());
    values.emplace_back(Integer{rows.number()});
    values.emplace_back(Integer{rows.op() == RowOp::remove ? 1 : 0});
    return values;
  });
  if (is_postgres()) database_.execute("ANALYZE " + staged_);
}

// Only keys and numbers are grouped: MySQL runs out of sort memory on whole rows that hold large values.
void Merge::drop_superseded(std::int64_t staged) {
  database_.execute("CREATE TEMPORARY TABLE tablecast_last (tablecast_row BIGINT PRIMARY KEY)");
  const auto kept = database_.execute(
      formatted("INSERT INTO tablecast_last SELECT MAX(tablecast_row) FROM {} WHERE tablecast_row > {} GROUP BY {}",
                staged_, last_truncate_, join(keys_, ", ")));
  if (kept < staged) {
    database_.execute(
        formatted("DELETE FROM {0} WHERE NOT EXISTS (SELECT 1 FROM tablecast_last AS l WHERE l.tablecast_row = "
                  "{0}.tablecast_row)",
                  staged_));
  }
  drop("tablecast_last");
}

std::string Merge::joined() const { return formatted("{} AS s JOIN {} AS t ON {}", staged_, table_, match_); }

void Merge::remove() {
  if (!has_removals_) return;
  removed_ = database_.execute(
      is_mysql() ? formatted("DELETE t FROM {} WHERE s.tablecast_removes = 1", joined())
                 : formatted("DELETE FROM {0} WHERE ({1}) IN (SELECT {1} FROM {2} WHERE tablecast_removes = 1)", table_,
                             join(keys_, ", "), staged_));
}

void Merge::write() {
  // It overrides a SQLite table's own ON CONFLICT clause, which could drop rows.
  const auto* on_conflict = database_.dialect().syntax == Dialect::Syntax::sqlite ? " OR ABORT" : "";
  if (const auto assignments = join(assignments_, ", "); !assignments.empty()) {
    database_.execute(is_mysql()
                          ? formatted("UPDATE {} SET {} WHERE s.tablecast_removes = 0", joined(), assignments)
                          : formatted("UPDATE{} {} AS t SET {} FROM {} AS s WHERE {} AND s.tablecast_removes = 0",
                                      on_conflict, table_, assignments, staged_, match_));
  }
  inserted_ = database_.execute(
      formatted("INSERT{7} INTO {0} ({1}){2} SELECT {3} FROM {4} AS s LEFT JOIN {0} AS t ON {5} "
                "WHERE t.{6} IS NULL AND s.tablecast_removes = 0",
                table_, database_.quoted_list(map_.columns), is_postgres() ? " OVERRIDING SYSTEM VALUE" : "",
                join(values_, ", "), staged_, match_, keys_.front(), on_conflict));
}

std::int64_t Merge::finish() {
  drop(staged_);
  return inserted_ - removed_;
}

// Without TEMPORARY, MySQL would commit.
void Merge::drop(std::string_view name) {
  database_.execute(formatted("DROP {}TABLE {}", is_mysql() ? "TEMPORARY " : "", name));
}

}  // namespace tablecast::connect::sql
