#include "dataset/location/embedded_columns.h"

#include "base/format.h"
#include "base/limits.h"

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

struct Check {
  std::string rule;  // It names the constraint, so that SQLite's error says what is wanted.
  std::string condition;
};

// SQLite's text functions stop at U+0000, so they would not see what follows one.
std::string is_plain_text(const std::string& column) {
  return formatted("length({0}) = length(CAST({0} AS BLOB))", column);
}

// The modifier makes the 30th of February come out as a day in March.
std::string starts_with_date(const std::string& column) {
  return formatted("{1} AND {0} >= '0001' AND date(substr({0}, 1, 10), '+0 days') IS substr({0}, 1, 10)", column,
                   is_plain_text(column));
}

std::string is_date(const std::string& column) {
  return formatted("{} AND substr({}, 11) IN ('', ' 00:00:00', 'T00:00:00')", starts_with_date(column), column);
}

// What parse_moment() reads, in whole microseconds.
std::string is_datetime(const std::string& column) {
  const auto zone = formatted("ltrim(substr({}, 17), ':.0123456789')", column);
  const auto seconds = formatted("substr({0}, 17, max(length({0}) - 16 - length({1}), 0))", column, zone);
  return formatted(
      "{3} AND (length({0}) = 10 OR substr({0}, 11, 6) GLOB '[T ][0-2][0-9]:[0-5][0-9]' AND substr({0}, 12, 2) < '24' "
      "AND ({1} IN ('', 'Z') OR {1} GLOB '[-+][01][0-9]:[0-5][0-9]' OR {1} GLOB '[-+][01][0-9][0-5][0-9]' "
      "OR {1} GLOB '[-+][01][0-9]') "
      "AND ({2} GLOB ':[0-5][0-9]' OR {2} GLOB ':[0-5][0-9].[0-9]*' AND {2} NOT GLOB '*.*[:.]*' "
      "AND length({2}) <= 13 AND length(rtrim({2}, '0')) <= 10 OR {2} = ''))",
      column, zone, seconds, starts_with_date(column));
}

// What Digits::parse() reads, if it fits.
std::string is_decimal(const std::string& column, const Property& field) {
  const auto digits = formatted("ltrim({}, '-')", column);
  return formatted(
      "{4} AND {0} NOT GLOB '--*' AND {1} GLOB '[0-9]*' AND {1} NOT GLOB '0[0-9]*' AND {1} NOT GLOB '*[^0-9.]*' "
      "AND {1} NOT GLOB '*.*.*' AND {1} NOT GLOB '*.' AND instr(ltrim({1}, '0') || '.', '.') - 1 <= {2} "
      "AND length(rtrim(substr({1}, instr({1} || '.', '.') + 1), '0')) <= {3}",
      column, digits, field.precision - field.scale, field.scale, is_plain_text(column));
}

Check check_of(const Property& field, const std::string& column) {
  if (field.name == "id") {
    return {formatted("from 1 to {} bytes long", limits::object_id_bytes),
            formatted("length(CAST({} AS BLOB)) BETWEEN 1 AND {}", column, limits::object_id_bytes)};
  }
  switch (field.kind) {
    case PropertyKind::number: return {"finite", formatted("abs({}) < 9e999", column)};
    case PropertyKind::boolean: return {"0 or 1", column + " IN (0, 1)"};
    case PropertyKind::decimal:
      return {formatted("a decimal({},{}) in plain digits", field.precision, field.scale), is_decimal(column, field)};
    case PropertyKind::date: return {"a date such as 2026-01-30", is_date(column)};
    case PropertyKind::datetime: return {"a time such as 2026-01-30 12:34:56.123456", is_datetime(column)};
    case PropertyKind::json: return {"JSON", formatted("json_valid({})", column)};
    default: return {};
  }
}

}  // namespace

SqlColumn embedded_column(const Property& field) {
  switch (field.kind) {
    case PropertyKind::integer:
    case PropertyKind::boolean: return {field.name, {Family::integer, "INTEGER"}};
    case PropertyKind::number: return {field.name, {Family::float64, "REAL"}};
    case PropertyKind::binary: return {field.name, {Family::binary, "BLOB"}};
    default: return {field.name, {Family::text, "TEXT"}};
  }
}

std::string embedded_column_clause(const ObjectTable& table, std::size_t field) {
  const auto& name = table.fields[field].name;
  const auto& column = table.quoted_columns[field];
  auto clause = table.columns[field].type.name;
  if (table.fields[field].required) clause += " NOT NULL";
  if (name == "version") clause += " DEFAULT 1";
  if (name == "created" || name == "updated") clause += formatted(" DEFAULT ({})", embedded_now);
  if (const auto check = check_of(table.fields[field], column); !check.rule.empty()) {
    clause +=
        formatted(R"( CONSTRAINT "{} must be {}" CHECK ({} IS NULL OR {}))", name, check.rule, column, check.condition);
  }
  return clause;
}

}  // namespace tablecast::dataset
