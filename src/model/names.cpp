#include "model/names.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace tablecast {

void check_name(std::string_view what, std::string_view name) {
  constexpr std::size_t longest = 64;
  const auto is_allowed = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
  if (name.empty() || name.size() > longest || (name[0] >= '0' && name[0] <= '9') ||
      !std::ranges::all_of(name, is_allowed)) {
    fail(Code::invalid,
         "'{}' is not a valid {} name: use at most {} letters, digits and underscores, and do not start with a digit",
         name.substr(0, 2 * longest), what, longest);
  }
}

QualifiedName parse_table_name(std::string_view text, std::string_view own_collection) {
  const auto parts = split(text, "/");
  // A reference into another project is not visible from here, which is the same as missing.
  if (parts.size() > 2) fail(Code::invalid, "Dependency table '{}' does not exist", text);
  QualifiedName table{std::string(parts.size() == 2 ? parts[0] : own_collection), std::string(parts.back())};
  check_name("collection", table.collection);
  check_name("table", table.name);
  return table;
}

}  // namespace tablecast
