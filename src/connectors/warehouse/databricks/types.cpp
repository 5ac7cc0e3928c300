#include "connectors/warehouse/databricks/types.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "db/calendar_types.h"

namespace tablecast::connect::databricks {
namespace {

using db::Family;
using db::SqlType;

constexpr int most_digits = 38;
constexpr std::string_view array_start = "array<";
constexpr auto integers =
    std::to_array<std::pair<std::string_view, int>>({{"tinyint", 8}, {"smallint", 16}, {"int", 32}, {"bigint", 64}});

SqlType named(SqlType type, const std::string& name) {
  type.name = name;
  return type;
}

// Of a name in lower case, such as "decimal(10,2)".
SqlType scalar_type(const std::string& name) {
  const auto open = std::min(name.find('('), name.size());
  const auto base = name.substr(0, open);
  const auto inside = name.ends_with(')') ? name.substr(open + 1, name.size() - open - 2) : "";
  const auto arguments = split(inside, ",");
  const auto argument = [&](std::size_t index, int usual) {
    return index < arguments.size() ? static_cast<int>(parse_integer(trim(arguments[index])).value_or(usual)) : usual;
  };
  for (const auto& [integer, bits] : integers) {
    if (name == integer) return named(db::integer_type(bits, true), name);
  }
  if (name == "boolean") return {Family::boolean, name};
  if (name == "float") return {Family::float32, name};
  if (name == "double") return {Family::float64, name};
  if (base == "decimal") {
    return {.family = Family::decimal, .name = name, .precision = argument(0, 10), .scale = argument(1, 0)};
  }
  if (name == "string") return {Family::text, name};
  if (base == "varchar" || base == "char") {
    return {.name = name, .most_characters = argument(0, 0), .padded = base == "char"};
  }
  if (name == "binary") return {Family::binary, name};
  if (name == "date") return db::date_type();
  if (name == "timestamp" || name == "timestamp_ntz") return db::timestamp_type(name, name == "timestamp");
  if (name == "variant") return {.family = Family::json, .name = name, .holds_long_numbers = false};
  return {Family::other, name};
}

SqlType parse_type(const std::string& name) {
  if (!name.starts_with(array_start)) return scalar_type(name);
  const auto item = scalar_type(name.substr(array_start.size(), name.size() - array_start.size() - 1));
  if (item.family == Family::other || item.family == Family::json) return {Family::other, name};
  return {.family = Family::array, .name = name, .children = {{.type = item}}};
}

std::string name_for(const SqlType& ideal) {
  switch (ideal.family) {
    case Family::boolean: return "boolean";
    case Family::integer:
      for (const auto& [name, bits] : integers) {
        if (ideal.highest <= db::integer_type(bits, true).highest) return std::string(name);
      }
      return "decimal(20,0)";
    case Family::float32: return "float";
    case Family::float64: return "double";
    case Family::decimal:
      if (!ideal.precision || *ideal.precision > most_digits) {
        fail(Code::invalid, "A decimal in Databricks has at most {} digits", most_digits);
      }
      return formatted("decimal({},{})", *ideal.precision, ideal.scale);
    case Family::binary: return "binary";
    case Family::date: return "date";
    case Family::timestamp: return ideal.zoned ? "timestamp" : "timestamp_ntz";
    case Family::array: {
      const auto& item = ideal.children[0].type;
      const bool is_flat = item.family != Family::array && item.family != Family::json;
      return is_flat ? formatted("{}{}>", array_start, name_for(item)) : "string";
    }
    default: return "string";
  }
}

// What Spark records of a column besides its type.
Json metadata_of(const JsonObject& column) {
  const auto field = column.optional_text("type_json").value_or("");
  return field.starts_with('{') ? parse_json(field).value("metadata", Json::object()) : Json::object();
}

db::SqlColumn column_of(const JsonObject& column) {
  const auto text = to_lower(column.text("type_text"));
  const auto parts = split(text, " collate ");
  const bool has_collation = parts.size() == 2 && parts[0] == "string";
  const auto metadata = metadata_of(column);
  return {.name = column.text("name"),
          .type = parse_type(has_collation ? "string" : text),
          .collation = has_collation && parts[1] != "utf8_binary" ? std::string(parts[1]) : "",
          .nullable = column.flag("nullable", true),
          .has_default = metadata.contains("CURRENT_DEFAULT") || metadata.contains("delta.identity.start"),
          .generated = metadata.contains("delta.generationExpression")};
}

}  // namespace

db::TableInfo table_info(const JsonObject& table) {
  const auto kind = table.text("table_type");
  const auto format = table.optional_text("data_source_format").value_or("DELTA");
  const bool is_table = kind.starts_with("MANAGED") || kind.starts_with("EXTERNAL");
  if (!is_table || format != "DELTA") {
    fail(Code::invalid, "It is of the kind {}, and only a Delta table can be written", is_table ? format : kind);
  }
  db::TableInfo info;
  for (const auto& column : table.objects("columns")) info.columns.push_back(column_of(column));
  return info;
}

Identities identity_columns(const JsonObject& table) {
  Identities identities;
  for (const auto& column : table.objects("columns")) {
    const auto metadata = metadata_of(column);
    if (!metadata.contains("delta.identity.start")) continue;
    identities[column.text("name")] = JsonObject(metadata).flag("delta.identity.allowExplicitInsert");
  }
  return identities;
}

SqlType type_to_create(const SqlType& ideal) { return parse_type(name_for(ideal)); }

bool is_widening(const SqlType& from, const SqlType& to) {
  switch (from.family) {
    case Family::integer: {
      const bool is_long = from.highest > INT32_MAX;
      if (to.family == Family::decimal) return to.precision.value_or(0) - to.scale >= (is_long ? 20 : 10);
      return to.family == Family::integer || (to.family == Family::float64 && !is_long);
    }
    case Family::float32: return to.family == Family::float64;
    case Family::decimal:
    case Family::text: return to.family == from.family;
    case Family::date: return to.name == "timestamp_ntz";
    default: return false;
  }
}

}  // namespace tablecast::connect::databricks
