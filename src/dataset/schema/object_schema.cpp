#include "dataset/schema/object_schema.h"

#include <algorithm>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/text.h"
#include "model/names.h"

namespace tablecast::dataset {
namespace {

constexpr EnumNames<PropertyKind, 9> kinds{
    "type. Use string, integer, number, decimal(p,s), boolean, date, datetime, binary or json",
    {"string", "integer", "number", "decimal", "boolean", "date", "datetime", "binary", "json"}};

ColumnType column_type(const Property& property) {
  switch (property.kind) {
    case PropertyKind::integer: return {TypeKind::int64};
    case PropertyKind::number: return {TypeKind::float64};
    case PropertyKind::decimal: return {TypeKind::decimal, property.precision, property.scale};
    case PropertyKind::boolean: return {TypeKind::boolean};
    case PropertyKind::date: return {TypeKind::date};
    case PropertyKind::datetime: return {.kind = TypeKind::timestamp, .zone = "UTC"};
    case PropertyKind::binary: return {TypeKind::binary};
    case PropertyKind::string:
    case PropertyKind::json: break;
  }
  return {TypeKind::string};
}

void parse_digits(std::string_view text, Property& property) {
  const bool is_enclosed = text.starts_with('(') && text.ends_with(')');
  const auto numbers = split(is_enclosed ? text.substr(1, text.size() - 2) : "", ",");
  const auto precision = parse_integer(trim(numbers.front())).value_or(0);
  const auto scale = numbers.size() == 2 ? parse_integer(trim(numbers.back())).value_or(-1) : -1;
  if (precision < 1 || precision > most_decimal_digits || scale < 0 || scale > precision) {
    fail(Code::invalid, "A decimal is written decimal(p,s), with p from 1 to {} and s from 0 to p",
         most_decimal_digits);
  }
  property.precision = static_cast<int>(precision);
  property.scale = static_cast<int>(scale);
}

}  // namespace

std::vector<Property> ObjectSchema::fields() const {
  std::vector<Property> all{{.name = "id", .required = true}};
  all.append_range(properties);
  all.push_back({.name = "version", .kind = PropertyKind::integer, .required = true});
  all.push_back({.name = "created", .kind = PropertyKind::datetime, .required = true});
  all.push_back({.name = "updated", .kind = PropertyKind::datetime, .required = true});
  return all;
}

Schema ObjectSchema::columns() const {
  Schema schema;
  for (const auto& field : fields()) schema.push_back({field.name, column_type(field)});
  return schema;
}

Property parse_property(const std::string& name, std::string_view type) {
  check_name("property", name);
  if (std::ranges::contains(ObjectSchema().fields(), to_lower(name), &Property::name)) {
    fail(Code::invalid, "Every object has '{}' already, so it cannot be a property", to_lower(name));
  }
  type = trim(type);
  Property property{.name = name, .required = type.ends_with('!')};
  if (property.required) type = trim(type.substr(0, type.size() - 1));
  const auto decimal = kinds.name(PropertyKind::decimal);
  property.kind = type.starts_with(decimal) ? PropertyKind::decimal : kinds.parse(type);
  if (property.kind == PropertyKind::decimal) parse_digits(trim(type.substr(decimal.size())), property);
  return property;
}

std::string type_text(const Property& property) {
  std::string text(kinds.name(property.kind));
  if (property.kind == PropertyKind::decimal) text += formatted("({},{})", property.precision, property.scale);
  return property.required ? text + "!" : text;
}

const ObjectSchema& find_schema(const ObjectSchemas& schemas, std::string_view name) {
  std::vector<std::string> names;
  for (const auto& schema : schemas) {
    if (schema.name == name) return schema;
    names.push_back(schema.name);
  }
  fail(Code::not_found, "There is no schema '{}'{}", name, suggestion(name, names));
}

}  // namespace tablecast::dataset
