#include "connect/sql/merge.h"

#include <algorithm>

#include "base/text.h"
#include "connect/sql/table_plan.h"

namespace tablecast::connect::sql {
namespace {

struct Staged {
  std::int64_t last_truncate = 0;
  bool has_removals = false;
};

// Each row, with its number and whether it removes its key.
Staged stage(SqlSession& database, const ColumnMap& map, TargetRows& rows) {
  auto columns = map.columns;
  columns.push_back(database.new_column("tablecast_row", integer_type(64, true), 0));
  columns.push_back(database.new_column("tablecast_removes", integer_type(16, true), 0));
  std::vector<std::string> definitions;
  definitions.reserve(columns.size());
  for (const auto& column : columns) definitions.push_back(column_definition(database, column));
  database.execute(formatted("CREATE TEMPORARY TABLE tablecast_staged ({})", join(definitions, ", ")));

  Staged staged;
  std::vector<Value> values;
  database.load({.name = "tablecast_staged"}, columns, [&]() -> Row {
    const Row row = rows.next();
    if (row.empty()) return {};
    if (rows.op() == RowOp::truncate) staged.last_truncate = rows.number();
    staged.has_removals |= rows.op() == RowOp::remove;
    values.assign(row.begin(), row.end());
    values.emplace_back(Integer{rows.number()});
    values.emplace_back(Integer{rows.op() == RowOp::remove ? 1 : 0});
    return values;
  });
  return staged;
}

// In these statements the table is `t`, and the last row for each key is `s`.
class Statements {
 public:
  Statements(const SqlSession& database, const TableName& table, const ColumnMap& map)
      : is_mysql_(database.dialect().syntax == Dialect::Syntax::mysql),
        table_(database.quoted(table)),
        columns_(database.quoted_list(map.columns)) {
    for (std::size_t i = 0; i < map.columns.size(); ++i) {
      const auto name = database.quoted(map.columns[i].name);
      values_.push_back("s." + name);
      if (std::ranges::contains(map.keys, i)) {
        keys_.push_back(name);
        matches_.push_back(formatted("t.{0} = s.{0}", name));
      } else {
        assignments_.push_back(formatted("{1}{0} = s.{0}", name, is_mysql_ ? "t." : ""));
      }
    }
  }

  std::string keep_last(std::int64_t after_row) const {
    return formatted(
        "CREATE TEMPORARY TABLE tablecast_last AS SELECT * FROM (SELECT s.*, ROW_NUMBER() OVER (PARTITION BY {} ORDER "
        "BY "
        "tablecast_row DESC) AS tablecast_rank FROM tablecast_staged AS s WHERE tablecast_row > {}) AS s "
        "WHERE tablecast_rank = 1",
        join(keys_, ", "), after_row);
  }

  std::string remove() const {
    if (is_mysql_) return formatted("DELETE t FROM {} WHERE s.tablecast_removes = 1", joined());
    return formatted("DELETE FROM {0} WHERE ({1}) IN (SELECT {1} FROM tablecast_last WHERE tablecast_removes = 1)",
                     table_, join(keys_, ", "));
  }

  std::optional<std::string> update() const {
    if (assignments_.empty()) return std::nullopt;
    const auto assignments = join(assignments_, ", ");
    if (is_mysql_) return formatted("UPDATE {} SET {} WHERE s.tablecast_removes = 0", joined(), assignments);
    return formatted("UPDATE {} AS t SET {} FROM tablecast_last AS s WHERE {} AND s.tablecast_removes = 0", table_,
                     assignments, join(matches_, " AND "));
  }

  std::string insert(std::string_view override_identity) const {
    return formatted(
        "INSERT INTO {0} ({1}){2} SELECT {3} FROM tablecast_last AS s LEFT JOIN {0} AS t ON {4} "
        "WHERE t.{5} IS NULL AND s.tablecast_removes = 0 ORDER BY s.tablecast_row",
        table_, columns_, override_identity, join(values_, ", "), join(matches_, " AND "), keys_.front());
  }

  // Without TEMPORARY, MySQL would commit.
  std::string drop(std::string_view name) const {
    return formatted("DROP {}TABLE {}", is_mysql_ ? "TEMPORARY " : "", name);
  }

 private:
  std::string joined() const {
    return formatted("tablecast_last AS s JOIN {} AS t ON {}", table_, join(matches_, " AND "));
  }

  bool is_mysql_;
  std::string table_;
  std::string columns_;
  std::vector<std::string> keys_;
  std::vector<std::string> matches_;
  std::vector<std::string> assignments_;
  std::vector<std::string> values_;
};

}  // namespace

void merge_rows(SqlSession& database, const TableName& table, const ColumnMap& map, TargetRows& rows,
                const std::function<void()>& empty_table) {
  const bool is_postgres = database.dialect().syntax == Dialect::Syntax::postgres;
  const Statements statements(database, table, map);
  const auto staged = stage(database, map, rows);
  database.execute(statements.keep_last(staged.last_truncate));
  if (is_postgres) database.execute("ANALYZE tablecast_last");
  if (staged.last_truncate > 0) empty_table();
  if (staged.has_removals) database.execute(statements.remove());
  if (const auto update = statements.update()) database.execute(*update);
  database.execute(statements.insert(is_postgres ? " OVERRIDING SYSTEM VALUE" : ""));
  database.execute(statements.drop("tablecast_last"));
  database.execute(statements.drop("tablecast_staged"));
}

}  // namespace tablecast::connect::sql
