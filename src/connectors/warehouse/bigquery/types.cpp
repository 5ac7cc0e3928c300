#include "connectors/warehouse/bigquery/types.h"

#include "base/text.h"
#include "db/calendar_types.h"

namespace tablecast::connect::bigquery {
namespace {

using db::Family;
using db::SqlType;

// The API has older names for some types.
SqlType plain_type(const std::string& name) {
  if (name == "BOOL" || name == "BOOLEAN") return {Family::boolean, "BOOL"};
  if (name == "INT64" || name == "INTEGER") return {Family::integer, "INT64"};
  if (name == "FLOAT64" || name == "FLOAT") return {Family::float64, "FLOAT64"};
  if (name == "NUMERIC") return {.family = Family::decimal, .name = name, .precision = 38, .scale = 9};
  if (name == "BIGNUMERIC") return {.family = Family::decimal, .name = name, .precision = 76, .scale = 38};
  if (name == "STRING") return {Family::text, name};
  if (name == "BYTES") return {Family::binary, name};
  if (name == "DATE") return db::date_type();
  if (name == "TIME") return {.family = Family::time, .name = name, .second_digits = 6};
  if (name == "DATETIME" || name == "TIMESTAMP") return db::timestamp_type(name, name == "TIMESTAMP");
  if (name == "JSON") return {.family = Family::json, .name = name, .holds_long_numbers = false};
  return {Family::other, name == "RECORD" ? "STRUCT" : name};
}

SqlType field_type(const JsonObject& field) {
  const auto number = [&](std::string_view name) { return parse_integer(field.optional_text(name).value_or("")); };
  auto type = plain_type(field.text("type"));
  // An array holds no null, and a null array is stored as an empty one.
  if (field.optional_text("mode") == "REPEATED") return {Family::other, formatted("ARRAY<{}>", type.name)};
  if (const auto length = number("maxLength")) {
    (type.family == Family::text ? type.most_characters : type.most_bytes) = *length;
    type.name += formatted("({})", *length);
  } else if (const auto precision = number("precision")) {
    type.precision = static_cast<int>(*precision);
    type.scale = static_cast<int>(number("scale").value_or(0));
    type.name += formatted("({},{})", *precision, type.scale);
  }
  return type;
}

std::string name_for(const SqlType& ideal) {
  switch (ideal.family) {
    case Family::boolean: return "BOOL";
    case Family::integer: return ideal.highest > INT64_MAX ? "NUMERIC" : "INT64";
    case Family::float32:
    case Family::float64: return "FLOAT64";
    case Family::decimal:
      return ideal.precision && *ideal.precision - ideal.scale <= 29 && ideal.scale <= 9 ? "NUMERIC" : "BIGNUMERIC";
    case Family::binary: return "BYTES";
    case Family::date: return "DATE";
    case Family::time: return "TIME";
    case Family::timestamp: return ideal.zoned ? "TIMESTAMP" : "DATETIME";
    case Family::json:
    case Family::array: return "JSON";
    default: return "STRING";
  }
}

}  // namespace

db::TableInfo table_info(const JsonObject& table) {
  if (const auto kind = table.text("type"); kind != "TABLE") {
    fail(Code::invalid, "It is of the kind {}, and only a table can be written", kind);
  }
  db::TableInfo info;
  const auto schema = table.optional_object("schema");
  if (!schema) return info;
  for (const auto& field : schema->objects("fields")) {
    info.columns.push_back({.name = field.text("name"),
                            .type = field_type(field),
                            .collation = field.optional_text("collation").value_or(""),
                            .nullable = field.optional_text("mode") != "REQUIRED",
                            .has_default = field.has("defaultValueExpression") || field.has("generatedColumn")});
  }
  return info;
}

SqlType type_to_create(const SqlType& ideal) { return plain_type(name_for(ideal)); }

std::string base_name(const SqlType& type) { return type.name.substr(0, type.name.find('(')); }

}  // namespace tablecast::connect::bigquery
