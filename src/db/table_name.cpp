#include "db/table_name.h"

#include "base/error.h"
#include "base/text.h"

namespace tablecast::db {
namespace {

std::string take_part(std::string_view& rest) {
  if (rest.starts_with('"') || rest.starts_with('`')) return take_enclosed(rest);
  const auto part = rest.substr(0, rest.find('.'));
  rest.remove_prefix(part.size());
  return std::string(part);
}

}  // namespace

TableName TableName::parse(std::string_view text) {
  auto rest = text;
  TableName table{.name = take_part(rest)};
  if (rest.starts_with('.') && !table.name.empty()) {
    rest.remove_prefix(1);
    table = {.schema = table.name, .name = take_part(rest)};
  }
  if (!rest.empty() || table.name.empty()) {
    fail(Code::invalid,
         "'{}' is not a table name. Write table or schema.table, with double quotes around a part that holds a dot",
         text);
  }
  return table;
}

std::string enclosed(std::string_view text, char quote) {
  const std::string mark(1, quote);
  return mark + replace_all(text, mark, mark + mark) + mark;
}

std::string take_enclosed(std::string_view& rest) {
  const char quote = rest.front();
  std::string text;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == quote && !rest.substr(at + 1).starts_with(quote)) {
      rest.remove_prefix(at + 1);
      return text;
    }
    text += rest[at];
    if (rest[at] == quote) ++at;
  }
  fail(Code::invalid, "The quote in {} is not closed", rest);
}

}  // namespace tablecast::db

namespace tablecast::db {

std::vector<std::string> name_parts(std::string_view text, NameFolder fold) {
  for (std::vector<std::string> parts;; text.remove_prefix(1)) {
    if (text.starts_with('"') || text.starts_with('`')) {
      parts.push_back(take_enclosed(text));
    } else {
      const auto part = text.substr(0, text.find('.'));
      text.remove_prefix(part.size());
      parts.push_back(fold != nullptr ? fold(part) : std::string(part));
    }
    if (parts.back().empty() || parts.back().contains('\0')) return {};
    if (text.empty()) return parts;
    if (!text.starts_with('.')) return {};
  }
}

TablePath TablePath::parse(std::string_view text, NameFolder fold) {
  auto parts = name_parts(text, fold);
  if (parts.empty() || parts.size() > 3) {
    fail(Code::invalid,
         "'{}' is not a table name. Write one to three parts, as in schema.table, with double quotes around a part "
         "that holds a dot",
         text);
  }
  parts.insert(parts.begin(), 3 - parts.size(), "");
  return {parts[0], parts[1], parts[2]};
}

std::string TablePath::shown() const {
  return (catalog.empty() ? "" : catalog + ".") + (schema.empty() ? "" : schema + ".") + name;
}

}  // namespace tablecast::db
