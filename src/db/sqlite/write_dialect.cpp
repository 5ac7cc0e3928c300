#include "db/sqlite/write_dialect.h"

#include "base/text.h"

namespace tablecast::connect::sqlite {
namespace {

using namespace sql;

// Foreign keys are off, as they are for any connection that does not ask for them. OR ABORT overrides a table's own
// ON CONFLICT clause, which could drop rows.
class SqliteWriteDialect final : public WriteDialect {
 public:
  using WriteDialect::WriteDialect;

  // A trigger cannot assign to the new row, only update it afterwards. The catalog says neither which do, nor when.
  Triggers triggers(const TableName& table) override {
    const bool has_any =
        !database()
             .select("SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name COLLATE NOCASE = " +
                     database().literal(table.name))
             .empty();
    return {.rewrite_rows = has_any, .see_moves = has_any};
  }

  // An expression has no name, and a generated column is hidden.
  std::optional<Names> unique_columns(const TableName& table) override {
    Names names;
    for (const auto& row : database().select(formatted(R"(SELECT c.name, i.partial OR t.hidden IS NOT 0
      FROM pragma_index_list({0}) AS i JOIN pragma_index_info(i.name) AS c
      LEFT JOIN pragma_table_xinfo({0}) AS t ON t.name = c.name WHERE i."unique"
      UNION SELECT name, 0 FROM pragma_table_info({0}) WHERE pk > 0)",
                                                       database().literal(table.name)))) {
      if (row[1] == "1") return std::nullopt;
      names.push_back(row[0]);
    }
    return names;
  }

  void open_scale(SqlColumn& column) const override {
    column.type.name = column.type.name.substr(0, column.type.name.find('('));
  }

  std::string create_staging(std::span<const SqlColumn> columns, std::span<const SqlColumn> keys) override {
    std::vector<SqlColumn> staged(columns.begin(), columns.end());
    for (auto& column : staged) {
      // Outside a strict table, ANY turns text into numbers.
      if (column.type.family == Family::any) column.type.name.clear();
    }
    auto name = new_name();
    database().execute(formatted("CREATE TEMPORARY TABLE {} ({})", name, staging_definitions(staged)));
    if (!keys.empty()) {
      database().execute(formatted("CREATE INDEX {0}_keys ON {0} ({1})", name, database().quoted_list(keys)));
    }
    return name;
  }

  bool compares_exactly(const SqlColumn& column) const override { return column.collation.empty(); }

  std::string exact(const std::string& value, const SqlColumn& /*column*/) const override {
    return value + " COLLATE BINARY";
  }

  // 1 equals 1.0.
  std::string differs(const std::string& a, const std::string& b, const SqlColumn& column) const override {
    return formatted("({} OR typeof({}) <> typeof({}))", WriteDialect::differs(a, b, column), a, b);
  }

  std::string update(const std::string& table, const std::string& source, const Assignments& assignments,
                     const std::string& condition) const override {
    return WriteDialect::update("OR ABORT " + table, source, assignments, condition);
  }

  std::string insert(const std::string& table, const Names& columns, const std::string& query) const override {
    return formatted("INSERT OR ABORT INTO {} ({}) {}", table, database().quoted_list(columns), query);
  }
};

}  // namespace

std::unique_ptr<WriteDialect> write_dialect(SqlSession& database) {
  return std::make_unique<SqliteWriteDialect>(database);
}

}  // namespace tablecast::connect::sqlite
