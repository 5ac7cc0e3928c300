// The names of tables as users write them, such as `sales.orders`: of two parts for a database, and of up to three for
// a warehouse.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tablecast::db {

struct TableName {
  std::string schema;  // Empty for the connection's own.
  std::string name;

  // "orders" or "sales.orders", each part exactly as written. A part that holds a dot goes in double quotes or
  // backticks.
  static TableName parse(std::string_view text);

  std::string shown() const { return schema.empty() ? name : schema + "." + name; }
  bool operator==(const TableName&) const = default;
};

// `text` between two `quote` characters, with those inside it doubled.
std::string enclosed(std::string_view text, char quote);
// The reverse. Takes the enclosed text, whose first character is its quote, off the front of `rest`.
std::string take_enclosed(std::string_view& rest);

}  // namespace tablecast::db

namespace tablecast::db {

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

}  // namespace tablecast::db
