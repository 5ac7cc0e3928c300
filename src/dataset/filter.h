// The filter language of rules and queries. A filter is parsed to a tree, and what it means is defined here alone, so
// it gives the same answer on every location.
#pragma once

#include <memory>
#include <string_view>

#include "connect/sql/value.h"
#include "dataset/object_schema.h"

namespace tablecast::dataset {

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

  bool matches(connect::sql::Row object) const;
  // An empty row is a side that does not exist.
  bool matches(connect::sql::Row before, connect::sql::Row after) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace tablecast::dataset
