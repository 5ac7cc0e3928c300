#include "db/sqlite/connector_dialects.h"

#include "base/text.h"
#include "db/source_dialect.h"

namespace tablecast::db::sqlite {
namespace {

// Foreign keys are off, as they are for any connection that does not ask for them.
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

  bool compares_exactly(const SqlColumn& column) const override { return column.collation.empty(); }

  std::string exact(const std::string& value, const SqlColumn& /*column*/) const override {
    return value + " COLLATE BINARY";
  }

  // 1 equals 1.0.
  std::string differs(const std::string& a, const std::string& b, const SqlColumn& column) const override {
    return formatted("({} OR typeof({}) <> typeof({}))", WriteDialect::differs(a, b, column), a, b);
  }
};

}  // namespace

std::unique_ptr<WriteDialect> write_dialect(SqlSession& database) {
  return std::make_unique<SqliteWriteDialect>(database);
}

SourceDialect source_dialect() { return {.syntax = {.backtick_quotes = true, .bracket_quotes = true}}; }

}  // namespace tablecast::db::sqlite
