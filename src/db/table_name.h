#pragma once

#include <string>
#include <string_view>

namespace tablecast::connect::sql {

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

}  // namespace tablecast::connect::sql
