#include "db/session.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::sql {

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

std::string SqlSession::quoted(std::string_view name) const {
  if (name.contains('\0')) fail(Code::invalid, "A name cannot hold the character U+0000");
  if (name.size() > dialect_.name_bytes) {
    fail(Code::invalid, "The name '{}' is longer than the {} bytes that this database keeps", name,
         dialect_.name_bytes);
  }
  return enclosed(dialect_.fold_name ? dialect_.fold_name(name) : std::string(name), dialect_.name_quote);
}

std::string SqlSession::quoted(const TableName& table) const {
  return table.schema.empty() ? quoted(table.name) : quoted(table.schema) + "." + quoted(table.name);
}

std::string SqlSession::quoted_list(const std::vector<std::string>& names) const {
  std::vector<std::string> pieces(names.size());
  std::ranges::transform(names, pieces.begin(), [&](const std::string& name) { return quoted(name); });
  return join(pieces, ", ");
}

std::string SqlSession::quoted_list(std::span<const SqlColumn> columns) const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &SqlColumn::name);
  return quoted_list(names);
}

}  // namespace tablecast::connect::sql
