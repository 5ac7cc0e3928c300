// A user's SQL query with parameters written as `:name`, and the binding of values to them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "db/source_dialect.h"

namespace tablecast::connect::database {

// One statement, cut at each `:name` that is not in a string, a quoted name, a comment or a `::` cast.
struct NamedQuery {
  std::vector<std::string> pieces;  // One more than `names`.
  std::vector<std::string> names;

  // Throws `invalid` for no statement, several, or an unclosed quote.
  static NamedQuery parse(std::string_view text, const db::QuerySyntax& syntax);

  db::BoundQuery bind(const std::function<Value(const std::string& name)>& value_of) const;
};

// A value in the tagged JSON of docs/worker-protocol.md. Throws `invalid` for a list or a dict.
Value attribute_value(const Json& json, Arena& arena);

}  // namespace tablecast::connect::database
