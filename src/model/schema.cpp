#include "model/schema.h"

#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast {
namespace {

constexpr EnumNames<TypeKind, 21> kinds{
    "column type",
    {"null",    "boolean", "int8",   "int16",  "int32", "int64", "uint8",     "uint16",   "uint32", "uint64", "float32",
     "float64", "decimal", "string", "binary", "date",  "time",  "timestamp", "duration", "list",   "struct"}};
constexpr EnumNames<TimeUnit, 3> units{"time unit", {"ms", "us", "ns"}};

void check_nested_names(const ColumnType& type) {
  if (type.kind == TypeKind::structure) check_column_names(type.children);
  if (type.kind == TypeKind::list) check_nested_names(type.children.at(0).type);
}

}  // namespace

bool ColumnType::operator==(const ColumnType&) const = default;

std::string to_string(const ColumnType& type) {
  switch (type.kind) {
    case TypeKind::decimal: return formatted("decimal({},{})", type.precision, type.scale);
    case TypeKind::timestamp:
    case TypeKind::duration:
      return formatted("{}[{}{}{}]", kinds.name(type.kind), units.name(type.unit), type.zone.empty() ? "" : ", ",
                       type.zone);
    case TypeKind::list: return formatted("list<{}>", to_string(type.children.at(0).type));
    case TypeKind::structure: {
      std::vector<std::string> fields;
      fields.reserve(type.children.size());
      for (const auto& field : type.children) fields.push_back(field.name + ": " + to_string(field.type));
      return formatted("struct<{}>", join(fields, ", "));
    }
    default: return std::string(kinds.name(type.kind));
  }
}

void check_column_names(const Schema& schema) {
  if (schema.size() > limits::columns) {
    fail(Code::too_large, "There are {} columns; the limit is {}", schema.size(), limits::columns);
  }
  std::map<std::string, std::string_view> seen;
  for (const auto& column : schema) {
    if (column.name.empty()) fail(Code::invalid, "Column {} has no name", seen.size() + 1);
    const auto [other, is_new] = seen.emplace(to_lower(column.name), column.name);
    if (!is_new && other->second == column.name) fail(Code::invalid, "Two columns are named '{}'", column.name);
    if (!is_new) {
      fail(Code::invalid, "Columns '{}' and '{}' differ only in case, which SQL cannot tell apart. Rename one",
           other->second, column.name);
    }
    at_place(formatted("Column '{}'", column.name), [&] { check_nested_names(column.type); });
  }
}

Json to_json(const ColumnType& type) {
  Json json{{"type", kinds.name(type.kind)}};
  if (type.kind == TypeKind::decimal) {
    json["precision"] = type.precision;
    json["scale"] = type.scale;
  }
  if (type.kind == TypeKind::timestamp || type.kind == TypeKind::duration) json["unit"] = units.name(type.unit);
  if (!type.zone.empty()) json["zone"] = type.zone;
  if (type.kind == TypeKind::list) json["item"] = to_json(type.children.at(0).type);
  if (type.kind == TypeKind::structure) json["fields"] = to_json(type.children);
  return json;
}

Json to_json(const Schema& schema) {
  Json columns = Json::array();
  for (const auto& column : schema) {
    Json json{{"name", column.name}};
    json.update(to_json(column.type));
    columns.push_back(std::move(json));
  }
  return columns;
}

ColumnType column_type_from_json(const JsonObject& json) {
  ColumnType type{.kind = kinds.parse(json.text("type")),
                  .precision = static_cast<int>(json.optional_integer("precision").value_or(0)),
                  .scale = static_cast<int>(json.optional_integer("scale").value_or(0)),
                  .unit = units.parse(json.optional_text("unit").value_or("us")),
                  .zone = json.optional_text("zone").value_or("")};
  if (type.kind == TypeKind::list) type.children = {{"item", column_type_from_json(json.object("item"))}};
  if (type.kind == TypeKind::structure) type.children = schema_from_json(json.value("fields"));
  return type;
}

Schema schema_from_json(const Json& json) {
  Schema schema;
  for (const Json& item : json) {
    const JsonObject column(item);
    schema.push_back({column.text("name"), column_type_from_json(column)});
  }
  return schema;
}

}  // namespace tablecast
