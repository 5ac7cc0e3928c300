// What a query reads, from the tree that DuckDB's parser gives. This is where a query is held to its own tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablecast::sql {

// A name in a FROM clause that is not a CTE.
struct TableUse {
  std::string qualifier;  // "sales" in sales."orders@NEW", or empty.
  std::string name;       // "orders@NEW"
  int line = 0;

  // "sales/orders@NEW"
  std::string reference() const { return qualifier.empty() ? name : qualifier + "/" + name; }
};

// One SELECT that calls nothing forbidden.
struct SqlQuery {
  std::string text;
  std::string origin;            // "w/total.sql", or empty for a query that is in no file.
  std::vector<TableUse> tables;  // Each spelling once, in the order of the text.
  // The names that its select list gives, with nothing for each `*`. Unnamed expressions are left out.
  std::vector<std::optional<std::string>> columns;
  bool unites_types = false;  // It may have to give several columns' values one type, as UNION does.
  bool has_star = false;      // It may read columns that it does not name.

  // "w/total.sql:3", or "Line 3".
  std::string place(int line) const;
};

// Refuses text that must not reach the parser.
void check_text(const SqlQuery& query);

// Fills in all but `text` and `origin` from json_serialize_sql's answer for the query's text, or throws, naming the
// line.
void read_syntax_tree(std::string_view json, SqlQuery& query);

}  // namespace tablecast::sql
