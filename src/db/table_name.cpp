#include "db/table_name.h"

#include "base/error.h"
#include "base/text.h"

namespace tablecast::connect::sql {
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

}  // namespace tablecast::connect::sql
