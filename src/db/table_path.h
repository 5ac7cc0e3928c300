#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tablecast::connect::warehouse {

// How a service spells a name that was written without quotes. Null if it keeps it as it is.
using NameFolder = std::string (*)(std::string_view);

// The parts of a dotted name. A part in double quotes or backticks is taken exactly. Empty if it is not such a name.
std::vector<std::string> name_parts(std::string_view text, NameFolder fold);

struct TablePath {
  std::string catalog;  // A database, project or catalog. This and the schema are empty for the connection's own.
  std::string schema;
  std::string name;

  // Of one, two or three parts. Throws `invalid`.
  static TablePath parse(std::string_view text, NameFolder fold = nullptr);

  std::string shown() const;
  bool operator==(const TablePath&) const = default;
};

}  // namespace tablecast::connect::warehouse
