#include "db/session.h"

#include <algorithm>

namespace tablecast::db {

std::vector<std::vector<std::string>> group_columns(const TextRows& rows) {
  std::vector<std::vector<std::string>> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || rows[i][0] != rows[i - 1][0]) groups.emplace_back();
    groups.back().push_back(rows[i][1]);
  }
  return groups;
}

std::string BoundQuery::text(const std::function<std::string(std::size_t)>& marker) const {
  std::string text = pieces.front();
  for (std::size_t i = 1; i < pieces.size(); ++i) text += marker(i) + pieces[i];
  return text;
}

std::string SqlSession::quoted(const TableName& table) const {
  return table.schema.empty() ? quoted(table.name) : quoted(table.schema) + "." + quoted(table.name);
}

std::string SqlSession::quoted_list(std::span<const SqlColumn> columns) const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &SqlColumn::name);
  return quoted_list(names);
}

}  // namespace tablecast::db
