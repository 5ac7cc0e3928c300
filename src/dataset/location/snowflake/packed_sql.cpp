#include "dataset/location/snowflake/packed_sql.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "base/text.h"

namespace tablecast::dataset::snowflake {
namespace {

// Dividing by a power of two is exact, and this one leaves a whole number even if the logarithm is off by one.
std::string exact_double(const std::string& column) {
  const auto exponent = formatted("CAST(GREATEST(FLOOR(LOG(2, NULLIF(ABS({}), 0))) - 53, -1074) AS INTEGER)", column);
  return formatted(
      "CASE WHEN {0} = 0 OR NOT ABS({0}) < CAST('inf' AS FLOAT) THEN CAST({0} AS VARCHAR) "
      "ELSE CAST(CAST({0} / POW(2, {1}) AS INTEGER) AS VARCHAR) || 'p' || CAST({1} AS VARCHAR) END",
      column, exponent);
}

// Every request's time zone is UTC.
std::string text_of(PropertyKind kind, const std::string& column) {
  switch (kind) {
    case PropertyKind::number: return exact_double(column);
    case PropertyKind::date: return formatted("TO_CHAR(CAST({} AS DATE), 'YYYY-MM-DD')", column);
    case PropertyKind::datetime:
      return formatted("TO_CHAR(CAST({} AS TIMESTAMP_NTZ), 'YYYY-MM-DD HH24:MI:SS.FF6')", column);
    case PropertyKind::binary: return formatted("BASE64_ENCODE({})", column);
    case PropertyKind::string:
    case PropertyKind::json: return column;
    default: return formatted("CAST({} AS VARCHAR)", column);
  }
}

}  // namespace

std::string packed_sql(const ObjectTable& table, std::string_view qualifier, const Places& places) {
  std::vector<std::string> pieces(std::ranges::max(places) + 1, "'-'");
  for (std::size_t field = 0; field < places.size(); ++field) {
    if (table.quoted_columns[field].empty()) continue;
    const auto kind = table.fields[field].kind;
    char mark = kind == PropertyKind::binary ? '=' : ':';
    if (kind == PropertyKind::number) mark = '*';
    pieces[places[field]] = formatted("COALESCE(CAST(OCTET_LENGTH({0}) AS VARCHAR) || '{1}' || {0}, '-')",
                                      text_of(kind, std::string(qualifier) + table.quoted_columns[field]), mark);
  }
  return formatted("CONCAT({})", join(pieces, ", "));
}

std::string packed_sql(const ObjectTable& table, std::string_view qualifier) {
  Places in_order(table.fields.size());
  std::ranges::iota(in_order, 0);
  return packed_sql(table, qualifier, in_order);
}

}  // namespace tablecast::dataset::snowflake
