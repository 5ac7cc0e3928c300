#include "db/postgres/types.h"

#include <algorithm>

#include "base/text.h"
#include "db/growing_type.h"

namespace tablecast::db::postgres {

namespace {

constexpr int no_modifier = -1;
constexpr int modifier_header = 4;  // Added to the sizes of numeric, varchar and char.

SqlType named(SqlType type, std::string name) {
  type.name = std::move(name);
  return type;
}

SqlType numeric_type(int modifier) {
  if (modifier < modifier_header) return {Family::decimal, "numeric"};
  const int sizes = modifier - modifier_header;
  const int precision = sizes >> 16;
  const int scale = ((sizes & 0x7FF) ^ 0x400) - 0x400;  // Eleven bits, signed.
  return {.family = Family::decimal,
          .name = formatted("numeric({},{})", precision, scale),
          .precision = precision,
          .scale = scale};
}

SqlType text_type(bool padded, int modifier) {
  if (modifier < modifier_header) return {Family::text, padded ? "bpchar" : "varchar"};
  const int length = modifier - modifier_header;
  return {.family = Family::text,
          .name = formatted("{}({})", padded ? "char" : "varchar", length),
          .most_characters = length};
}

SqlType clock_type(Family family, std::string_view word, int digits) {
  constexpr std::int64_t first_second = -210'866'803'200;  // 4714 BC
  constexpr std::int64_t last_second = INT64_MAX / micros_per_second - 1;
  return {.family = family,
          .name = digits == no_modifier ? std::string(word) : formatted("{}({})", word, digits),
          .lowest = family == Family::interval ? -last_second : first_second,
          .highest = last_second,
          .second_digits = digits == no_modifier ? 6 : digits,
          .zoned = word == "timestamptz"};
}

// The modifier holds the digits, and a mask of the fields that are kept.
SqlType interval_type(int modifier) {
  constexpr int all_digits = 0xFFFF;
  constexpr int hours = 1 << 26;
  constexpr int minutes = 1 << 27;
  constexpr int seconds = 1 << 28;
  const int digits = modifier & all_digits;
  auto type = clock_type(Family::interval, "interval", digits == all_digits ? no_modifier : digits);
  if ((modifier & seconds) != 0) return type;
  type.second_digits = 0;
  type.seconds_step = (modifier & minutes) != 0 ? 60 : (modifier & hours) != 0 ? 3600 : INT64_MAX;
  return type;
}

std::optional<SqlType> listed_type(Oid id, int modifier) {
  constexpr std::int64_t first_day = -2'440'588;
  switch (id) {
    case oid::boolean: return SqlType{Family::boolean, "boolean"};
    case oid::int2: return named(integer_type(16, true), "smallint");
    case oid::int4: return named(integer_type(32, true), "integer");
    case oid::int8: return named(integer_type(64, true), "bigint");
    case oid::float4: return SqlType{Family::float32, "real"};
    case oid::float8: return SqlType{Family::float64, "double precision"};
    case oid::numeric: return numeric_type(modifier);
    case oid::money: return SqlType{.family = Family::decimal, .name = "money", .precision = 19, .scale = 2};
    case oid::text: return SqlType{Family::text, "text"};
    case oid::name: return SqlType{.family = Family::text, .name = "name", .most_bytes = 63};
    case oid::bpchar:
    case oid::varchar: return text_type(id == oid::bpchar, modifier);
    case oid::bytea: return SqlType{Family::binary, "bytea"};
    case oid::date: return SqlType{.family = Family::date, .name = "date", .lowest = first_day};
    case oid::time: return clock_type(Family::time, "time", modifier);
    case oid::timestamp: return clock_type(Family::timestamp, "timestamp", modifier);
    case oid::timestamptz: return clock_type(Family::timestamp, "timestamptz", modifier);
    case oid::interval: return interval_type(modifier);
    case oid::uuid: return SqlType{Family::uuid, "uuid"};
    case oid::json: return SqlType{Family::json, "json"};
    case oid::jsonb: return SqlType{Family::json, "jsonb"};
    default: return std::nullopt;
  }
}

SqlType identified(SqlType type, Oid id) {
  type.id = id;
  type.holds_nul = false;
  if (type.family == Family::date || type.family == Family::timestamp) type.labels = {"infinity", "-infinity"};
  if (id == oid::numeric) type.labels = {"NaN", "Infinity", "-Infinity"};
  return type;
}

SqlType listed(Oid id, int modifier = no_modifier) { return identified(*listed_type(id, modifier), id); }

SqlType nearest_decimal(int precision, int scale) {
  constexpr int most_digits = 1'000;
  return listed(oid::numeric, precision > most_digits ? no_modifier : (precision << 16 | scale) + modifier_header);
}

SqlType nearest_list(const SqlType& item) {
  // An array cannot be ragged, as a list of lists can.
  if (item.family == Family::array || item.family == Family::json) return listed(oid::jsonb);
  auto element = nearest_type(item);
  return {.family = Family::array, .name = element.name + "[]", .children = {{.type = std::move(element)}}};
}

std::optional<ColumnType> nested_frame_type(const SqlType& type) {
  ColumnType nested{type.family == Family::array ? TypeKind::list : TypeKind::structure};
  for (const auto& child : type.children) {
    const auto child_type = frame_type(child.type);
    if (!child_type) return std::nullopt;
    nested.children.push_back({nested.kind == TypeKind::list ? "item" : child.name, *child_type});
  }
  return nested.children.empty() ? std::nullopt : std::optional(nested);
}

}  // namespace

std::string oid_of(const SqlSession& database, const TableName& table) {
  return formatted("to_regclass({})::oid", database.literal(database.quoted(table)));
}

Oid to_oid(const std::string& text) { return static_cast<Oid>(parse_integer(text).value()); }
int to_modifier(const std::string& text) { return static_cast<int>(parse_integer(text).value()); }

SqlType resolve_type(Client& client, Oid id, int modifier) {
  if (listed_type(id, modifier)) return listed(id, modifier);
  const auto row = client
                       .select(formatted(R"(SELECT format_type(oid, {}), typtype, typbasetype, typtypmod, typrelid,
      typelem, typinput = 'array_in'::regproc FROM pg_catalog.pg_type WHERE oid = {})",
                                         modifier, id))
                       .at(0);
  const auto& kind = row[1];
  if (kind == "d") return resolve_type(client, to_oid(row[2]), to_modifier(row[3]));
  SqlType type{Family::other, row[0]};
  if (kind == "e") {
    type.family = Family::text;  // The server checks the label, exactly.
  } else if (kind == "c") {
    type.family = Family::record;
    type.children = columns_of(client, row[4]);
  } else if (row[6] == "t") {
    type.family = Family::array;
    type.children = {{.type = resolve_type(client, to_oid(row[5]), modifier)}};
  }
  return identified(std::move(type), id);
}

std::vector<SqlColumn> columns_of(Client& client, const std::string& relation_oid) {
  std::vector<SqlColumn> columns;
  for (const auto& row : client.select(formatted(R"(SELECT attname, atttypid, atttypmod,
        CASE WHEN attcollation NOT IN (0, '"default"'::regcollation) THEN attcollation::regcollation::text END, attnotnull,
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attgenerated <> '', attidentity = 'a'
      FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type AS t ON t.oid = atttypid
      WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                                 relation_oid))) {
    columns.push_back({.name = row[0],
                       .type = resolve_type(client, to_oid(row[1]), to_modifier(row[2])),
                       .collation = row[3],
                       .nullable = row[4] == "f",
                       .has_default = row[5] == "t",
                       .generated = row[6] == "t",
                       .insert_only = row[7] == "t"});
  }
  return columns;
}

SqlType nearest_type(const SqlType& ideal) {
  switch (ideal.family) {
    case Family::boolean: return listed(oid::boolean);
    case Family::integer:
      if (ideal.highest > INT64_MAX) return nearest_decimal(20, 0);
      return listed(ideal.highest > INT32_MAX ? oid::int8 : ideal.highest > INT16_MAX ? oid::int4 : oid::int2);
    case Family::float32: return listed(oid::float4);
    case Family::float64: return listed(oid::float8);
    case Family::decimal: return nearest_decimal(*ideal.precision, ideal.scale);
    case Family::binary: return listed(oid::bytea);
    case Family::date: return listed(oid::date);
    case Family::time: return listed(oid::time);
    case Family::timestamp: return listed(ideal.zoned ? oid::timestamptz : oid::timestamp);
    case Family::interval: return listed(oid::interval);
    case Family::json: return listed(oid::jsonb);
    case Family::array: return nearest_list(ideal.children[0].type);
    default: return listed(oid::text);
  }
}

std::optional<ColumnType> frame_type(const SqlType& type) {
  if (type.id == oid::money) return std::nullopt;
  switch (type.family) {
    case Family::boolean: return ColumnType{TypeKind::boolean};
    case Family::integer:
      return ColumnType{type.id == oid::int2   ? TypeKind::int16
                        : type.id == oid::int4 ? TypeKind::int32
                                               : TypeKind::int64};
    case Family::float32: return ColumnType{TypeKind::float32};
    case Family::float64: return ColumnType{TypeKind::float64};
    case Family::decimal: {
      const int scale = std::max(type.scale, 0);
      const int precision = std::max(type.precision.value_or(0) - type.scale, 0) + scale;
      if (!type.precision) return growing_decimal();
      if (precision > 38) return ColumnType{TypeKind::string};
      return ColumnType{TypeKind::decimal, precision, scale};
    }
    case Family::text:
    case Family::json:
    case Family::uuid: return ColumnType{TypeKind::string};
    case Family::binary: return ColumnType{TypeKind::binary};
    case Family::date: return ColumnType{TypeKind::date};
    case Family::time: return ColumnType{TypeKind::time};
    case Family::timestamp: return ColumnType{.kind = TypeKind::timestamp, .zone = type.zoned ? "UTC" : ""};
    case Family::interval: return ColumnType{TypeKind::duration};
    case Family::array:
    case Family::record: return nested_frame_type(type);
    default: return std::nullopt;
  }
}

bool is_left_as_text(const SqlType& type) {
  const bool is_text = type.name.contains("citext") || type.name.starts_with("xml") || type.name == R"("char")";
  return !is_text && type.id != oid::money && !frame_type(type);
}

std::string make_decodable(SqlType& type, bool as_text) {
  if (type.id == oid::money) {
    type = nearest_type(type);
    return "::numeric";  // With a scale it would round a currency that has three decimals.
  }
  if (!as_text && frame_type(type)) return "";
  const bool as_array = type.family == Family::array && !as_text;
  type = as_array ? nearest_list({}) : listed(oid::text);
  return as_array ? "::text[]" : "::text";
}

}  // namespace tablecast::db::postgres
