#include "connect/sql/merge.h"

#include <algorithm>

#include "base/text.h"
#include "connect/sql/table_plan.h"

namespace tablecast::connect::sql {
namespace {

// In the statements, the table is `t` and the staged rows are `s`.
class Merge {
 public:
  Merge(SqlSession& database, const TableName& table, const ColumnMap& map)
      : database_(database), syntax_(database.dialect().syntax), map_(map), table_(database.quoted(table)) {
    std::vector<std::string> matches;
    for (std::size_t i = 0; i < map.columns.size(); ++i) {
      const auto name = database.quoted(map.columns[i].name);
      values_.push_back("s." + name);
      if (std::ranges::contains(map.keys, i)) {
        keys_.push_back(name);
        matches.push_back(formatted("t.{0} = s.{0}", name));
      } else {
        assignments_.push_back(formatted("{1}{0} = s.{0}", name, is_mysql() ? "t." : ""));
      }
    }
    match_ = join(matches, " AND ");
  }

  std::int64_t apply(TargetRows& rows, const std::function<void()>& empty_table) {
    stage(rows);
    drop_superseded(rows.number());
    if (last_truncate_ > 0) empty_table();
    const auto removed = has_removals_ ? remove() : 0;
    if (!assignments_.empty()) update();
    const auto inserted = insert();
    drop("tablecast_staged");
    return inserted - removed;
  }

 private:
  bool is_mysql() const { return syntax_ == Dialect::Syntax::mysql; }
  bool is_postgres() const { return syntax_ == Dialect::Syntax::postgres; }

  // Each row, with its number and whether it removes its key.
  void stage(TargetRows& rows) {
    auto columns = map_.columns;
    std::vector<std::string> definitions;
    definitions.reserve(columns.size());
    // Unless told, older servers put the current time in the place of a null TIMESTAMP.
    for (const auto& column : columns) definitions.push_back(column_definition(database_, column) + " NULL");
    database_.execute(formatted(
        "CREATE TEMPORARY TABLE tablecast_staged ({}, tablecast_row BIGINT PRIMARY KEY, tablecast_removes BIGINT)",
        join(definitions, ", ")));
    for (const auto* name : {"tablecast_row", "tablecast_removes"}) {
      columns.push_back(database_.new_column(name, integer_type(64, true), 0));
    }
    std::vector<Value> values;
    database_.load({.name = "tablecast_staged"}, columns, [&]() -> Row {
      const Row row = rows.next();
      if (row.empty()) return {};
      if (rows.op() == RowOp::truncate) last_truncate_ = rows.number();
      has_removals_ |= rows.op() == RowOp::remove;
      values.assign(row.begin(), row.end());
      values.emplace_back(Integer{rows.number()});
      values.emplace_back(Integer{rows.op() == RowOp::remove ? 1 : 0});
      return values;
    });
    if (is_postgres()) database_.execute("ANALYZE tablecast_staged");
  }

  // Only keys and numbers are grouped: MySQL runs out of sort memory on whole rows that hold large values.
  void drop_superseded(std::int64_t staged) {
    database_.execute("CREATE TEMPORARY TABLE tablecast_last (tablecast_row BIGINT PRIMARY KEY)");
    const auto kept =
        database_.execute(formatted("INSERT INTO tablecast_last SELECT MAX(tablecast_row) FROM tablecast_staged WHERE "
                                    "tablecast_row > {} GROUP BY {}",
                                    last_truncate_, join(keys_, ", ")));
    if (kept < staged) {
      database_.execute(
          "DELETE FROM tablecast_staged WHERE NOT EXISTS "
          "(SELECT 1 FROM tablecast_last AS l WHERE l.tablecast_row = tablecast_staged.tablecast_row)");
    }
    drop("tablecast_last");
  }

  std::string joined() const { return formatted("tablecast_staged AS s JOIN {} AS t ON {}", table_, match_); }

  std::int64_t remove() {
    return database_.execute(
        is_mysql()
            ? formatted("DELETE t FROM {} WHERE s.tablecast_removes = 1", joined())
            : formatted("DELETE FROM {0} WHERE ({1}) IN (SELECT {1} FROM tablecast_staged WHERE tablecast_removes = 1)",
                        table_, join(keys_, ", ")));
  }

  void update() {
    const auto assignments = join(assignments_, ", ");
    database_.execute(
        is_mysql() ? formatted("UPDATE {} SET {} WHERE s.tablecast_removes = 0", joined(), assignments)
                   : formatted("UPDATE {} AS t SET {} FROM tablecast_staged AS s WHERE {} AND s.tablecast_removes = 0",
                               table_, assignments, match_));
  }

  std::int64_t insert() {
    return database_.execute(
        formatted("INSERT INTO {0} ({1}){2} SELECT {3} FROM tablecast_staged AS s LEFT JOIN {0} AS t ON {4} "
                  "WHERE t.{5} IS NULL AND s.tablecast_removes = 0",
                  table_, database_.quoted_list(map_.columns), is_postgres() ? " OVERRIDING SYSTEM VALUE" : "",
                  join(values_, ", "), match_, keys_.front()));
  }

  // Without TEMPORARY, MySQL would commit.
  void drop(std::string_view name) {
    database_.execute(formatted("DROP {}TABLE {}", is_mysql() ? "TEMPORARY " : "", name));
  }

  SqlSession& database_;
  Dialect::Syntax syntax_;
  const ColumnMap& map_;
  std::string table_;
  std::string match_;
  std::vector<std::string> keys_;
  std::vector<std::string> assignments_;
  std::vector<std::string> values_;
  std::int64_t last_truncate_ = 0;
  bool has_removals_ = false;
};

}  // namespace

std::int64_t merge_rows(SqlSession& database, const TableName& table, const ColumnMap& map, TargetRows& rows,
                        const std::function<void()>& empty_table) {
  return Merge(database, table, map).apply(rows, empty_table);
}

}  // namespace tablecast::connect::sql
