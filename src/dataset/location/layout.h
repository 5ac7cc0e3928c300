#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/schema/object_schema.h"

namespace tablecast::dataset {

// For each of a schema's fields, its place in an outbox row.
using Places = std::vector<std::size_t>;

// Every property that a table has had, in the order in which they came. An outbox row has id, version, created and
// updated, and then these, so a change that waits there can still be read after the schema has changed.
struct OutboxLayout {
  static constexpr std::size_t first_property_place = 4;

  std::vector<Property> properties;  // None is `required`. One that was dropped has no name.

  static OutboxLayout parse(std::string_view text);
  std::string text() const;

  // Throws `conflict` unless it has each of the schema's properties.
  Places places(const ObjectSchema& schema) const;
};

Property as_optional(Property property);

}  // namespace tablecast::dataset
