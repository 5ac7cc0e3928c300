#include "db/write_dialect.h"

#include "base/text.h"

namespace tablecast::db {
namespace {

ForeignKey::Action parse_action(std::string_view rule) {
  if (rule == "RESTRICT" || rule == "NO ACTION") return ForeignKey::Action::refuse;
  if (rule == "CASCADE") return ForeignKey::Action::cascade;
  return rule == "SET NULL" ? ForeignKey::Action::set_null : ForeignKey::Action::other;
}

}  // namespace

std::vector<ForeignKey> parse_foreign_keys(const TextRows& rows) {
  std::vector<ForeignKey> keys;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& row = rows[i];
    const TableName child{row[1], row[2]};
    if (i == 0 || row[0] != rows[i - 1][0] || child != keys.back().child) {
      keys.push_back({child, {row[4], row[5]}, {}, {}, parse_action(row[7]), parse_action(row[8])});
    }
    keys.back().columns.push_back(row[3]);
    keys.back().referenced.push_back(row[6]);
  }
  return keys;
}

void WriteDialect::rehearse(const std::optional<std::string>& creation, const Names& statements) {
  database_.execute(std::string(database_.dialect().begin_writing));
  if (creation) database_.execute(*creation);
  for (const auto& statement : statements) database_.execute(statement);
  database_.execute("ROLLBACK");
}

std::string WriteDialect::create_from(const std::string& query) {
  auto name = new_name();
  database_.execute(
      formatted("CREATE TEMPORARY TABLE {}{} AS {}", name, database_.dialect().temporary_table_options, query));
  return name;
}

void WriteDialect::analyze(const std::string& temporary) {
  if (const auto statement = database_.dialect().analyze(temporary, {}); !statement.empty())
    database_.execute(statement);
}

std::string WriteDialect::differs(const std::string& a, const std::string& b, const SqlColumn& column) const {
  return formatted("{} IS DISTINCT FROM {}", exact(a, column), exact(b, column));
}

void WriteDialect::empty_table(const TableName& table, const Names& /*key*/, const RowFeed& /*staying*/) {
  database_.execute("DELETE FROM " + database_.quoted(table));
}

void WriteDialect::execute_together(const Names& statements) {
  for (const auto& statement : statements) database_.execute(statement);
}

std::string WriteDialect::new_name() { return formatted("tablecast_staged_{}", temporary_tables_++); }

}  // namespace tablecast::db
