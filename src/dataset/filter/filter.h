// The filter language of rules and queries. A filter is parsed to a tree, and what it means is defined here alone, so
// it gives the same answer on every location.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "dataset/schema/object_schema.h"
#include "value/value.h"

namespace tablecast::dataset {

// A comparison of one field with constants. A null field never passes it. Text compares by its UTF-8 bytes.
struct Restriction {
  enum class Kind { one_of, less, less_or_equal, greater, greater_or_equal };

  std::size_t field = 0;  // Its position in ObjectSchema::fields().
  Kind kind = Kind::one_of;
  // One, or for `one_of` one or more. Each is a value that the field could hold, and lives as long as the filter.
  std::vector<Value> values;
};

// Immutable, and cheap to copy. Rows are in the order of ObjectSchema::fields(), and their values are of the kinds that
// ObjectSchema::columns() reads as.
class Filter {
 public:
  enum class Use {
    query,
    rule,  // May say `before.x` and `after.x`.
  };

  // Throws `invalid` or `too_large`, naming the place, for bad syntax, an unknown field, or types that do not fit.
  Filter(std::string_view text, const ObjectSchema& schema, Use use);

  bool matches(Row object) const;
  // An empty row is a side that does not exist.
  bool matches(Row before, Row after) const;

  // Of a query. Every matching object passes all of these, so a location may use any of them to skip rows. What it
  // does not skip must still be put to matches().
  const std::vector<Restriction>& restrictions() const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace tablecast::dataset
