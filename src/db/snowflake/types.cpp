#include "db/snowflake/types.h"

#include "base/limits.h"
#include "base/text.h"
#include "db/calendar_types.h"
#include "db/snowflake/syntax.h"

namespace tablecast::db::snowflake {
namespace {

constexpr int most_digits = 38;
constexpr int most_decimals = 37;
constexpr int usual_text_length = 16 * limits::mebibyte;
constexpr int usual_binary_length = 8 * limits::mebibyte;

// Of a name such as "NUMBER(10,2)".
SqlType parse_type(const std::string& name) {
  const auto open = name.find('(');
  const auto base = name.substr(0, open);
  const auto inside = open == std::string::npos ? "" : name.substr(open + 1, name.find(')') - open - 1);
  const auto arguments = split(inside, ",");
  const auto argument = [&](std::size_t index, int usual) {
    return index < arguments.size() ? static_cast<int>(parse_integer(trim(arguments[index])).value_or(usual)) : usual;
  };

  if (base == "BOOLEAN") return {Family::boolean, name};
  if (base == "FLOAT") return {Family::float64, name};
  if (base == "NUMBER") {
    return {.family = Family::decimal, .name = name, .precision = argument(0, most_digits), .scale = argument(1, 0)};
  }
  if (base == "VARCHAR") return {.name = name, .most_characters = argument(0, usual_text_length)};
  if (base == "BINARY") return {.family = Family::binary, .name = name, .most_bytes = argument(0, usual_binary_length)};
  if (base == "DATE") return date_type();
  if (base == "TIME") return {.family = Family::time, .name = name, .second_digits = argument(0, 9)};
  if (base.starts_with("TIMESTAMP_")) return timestamp_type(name, base != "TIMESTAMP_NTZ", argument(0, 9));
  if (name == "VARIANT" || name == "ARRAY" || name == "OBJECT") {
    SqlType json{.family = Family::json, .name = name, .holds_long_numbers = false};
    // Snowflake would wrap any other JSON in an array.
    if (name != "VARIANT") json.json_opening = name == "ARRAY" ? '[' : '{';
    return json;
  }
  return {Family::other, name};
}

std::string name_for(const SqlType& ideal) {
  switch (ideal.family) {
    case Family::boolean: return "BOOLEAN";
    case Family::integer: return "NUMBER(38,0)";
    case Family::float32:
    case Family::float64: return "FLOAT";
    case Family::decimal:
      if (!ideal.precision || *ideal.precision > most_digits || ideal.scale > most_decimals) {
        fail(Code::invalid, "Snowflake's numbers have at most {} digits and {} decimals", most_digits, most_decimals);
      }
      return formatted("NUMBER({},{})", *ideal.precision, ideal.scale);
    case Family::binary: return "BINARY";
    case Family::date: return "DATE";
    case Family::time: return formatted("TIME({})", ideal.second_digits);
    case Family::timestamp: return formatted("TIMESTAMP_{}({})", ideal.zoned ? "TZ" : "NTZ", ideal.second_digits);
    case Family::json:
    case Family::array: return "VARIANT";
    default: break;
  }
  if (ideal.most_characters == INT64_MAX) return "VARCHAR";
  return formatted("VARCHAR({})", std::min<std::int64_t>(ideal.most_characters, 8LL * usual_text_length));
}

}  // namespace

std::optional<TableInfo> describe_table(Client& client, const std::string& table) {
  std::vector<NamedRow> rows;
  try {
    rows = client.show("DESCRIBE TABLE " + table);
  } catch (const MissingObject&) {
    return std::nullopt;
  }
  TableInfo info;
  for (auto& row : rows) {
    const auto type = split(row["type"], " COLLATE ");
    info.columns.push_back({.name = row["name"],
                            .type = parse_type(std::string(type.front())),
                            .collation = type.size() > 1 ? replace_all(type[1], "'", "") : "",
                            .nullable = row["null?"] != "N",
                            .has_default = !row["default"].empty(),
                            .generated = row["kind"] == "VIRTUAL" || !row["expression"].empty()});
  }
  return info;
}

SqlColumn column_to_create(const std::string& name, const SqlType& ideal) {
  return {folded(name), parse_type(at_place(formatted("Column '{}'", name), [&] { return name_for(ideal); }))};
}

std::string from_text(const std::string& text, const SqlType& type) {
  if (type.family == Family::text) return text;
  if (type.family == Family::binary) return formatted("HEX_DECODE_BINARY({})", text);
  if (type.family != Family::json) return formatted("CAST({} AS {})", text, type.name);
  return type.name == "VARIANT" ? formatted("PARSE_JSON({})", text)
                                : formatted("CAST(PARSE_JSON({}) AS {})", text, type.name);
}

}  // namespace tablecast::db::snowflake
