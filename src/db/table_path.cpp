#include "db/table_path.h"

#include "base/error.h"
#include "db/table_name.h"

namespace tablecast::connect::warehouse {

std::vector<std::string> name_parts(std::string_view text, NameFolder fold) {
  for (std::vector<std::string> parts;; text.remove_prefix(1)) {
    if (text.starts_with('"') || text.starts_with('`')) {
      parts.push_back(sql::take_enclosed(text));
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

}  // namespace tablecast::connect::warehouse
