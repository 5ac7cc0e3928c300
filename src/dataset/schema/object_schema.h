// The kinds of object that a dataset holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

namespace tablecast::dataset {

enum class PropertyKind { string, integer, number, decimal, boolean, date, datetime, binary, json };

struct Property {
  std::string name;
  PropertyKind kind = PropertyKind::string;
  int precision = 0;  // Of a decimal.
  int scale = 0;
  bool required = false;
  bool operator==(const Property&) const = default;
};

struct ObjectSchema {
  std::string name;
  std::vector<Property> properties;  // The declared ones.

  // The order of an object's fields everywhere: id, the properties, version, created, updated.
  std::vector<Property> fields() const;
  // As a versioned table holds them. A `json` is text, and a `datetime` is in microseconds, UTC.
  Schema columns() const;
  bool operator==(const ObjectSchema&) const = default;
};

using ObjectSchemas = std::vector<ObjectSchema>;

// Reads a type as a dataset file spells it, such as "decimal(10,2)!".
Property parse_property(const std::string& name, std::string_view type);
std::string type_text(const Property& property);

// Throws `not_found`, suggesting the nearest name.
const ObjectSchema& find_schema(const ObjectSchemas& schemas, std::string_view name);

}  // namespace tablecast::dataset
