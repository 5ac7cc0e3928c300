#include "db/snowflake/bound_rows.h"

#include "base/text.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"
#include "store/parquet/cell_text.h"
#include "value/value_text.h"

namespace tablecast::db::snowflake {
namespace {

// Snowflake keeps only the first megabyte of a statement and its values, and cannot retry a longer one.
constexpr std::size_t chunk_bytes = 900'000;

void append_row(std::string& out, Row row) {
  std::string text;
  char separator = '[';
  for (const auto& value : row) {
    out += std::exchange(separator, ',');
    text.clear();
    append_text(text, value);
    value.is_null() ? void(out += "null") : store::append_json_string(out, text);
  }
  out += ']';
}

}  // namespace

void insert_bound_rows(Client& client, const std::string& table, std::span<const SqlColumn> columns,
                       const RowFeed& feed) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const auto& column : columns) {
    values.push_back(from_text(formatted("CAST(f.value[{}] AS VARCHAR)", names.size()), column.type));
    names.push_back(quoted_name(folded(column.name)));
  }
  const auto statement = formatted("INSERT INTO {} ({}) SELECT {} FROM TABLE(FLATTEN(input => PARSE_JSON(?))) AS f",
                                   table, join(names, ", "), join(values, ", "));
  std::string chunk;
  const auto send = [&] {
    if (!chunk.empty()) client.execute(statement, chunk += ']');
    chunk.clear();
  };
  std::string json;
  for (auto row = feed(); !row.empty(); row = feed()) {
    json.clear();
    append_row(json, row);
    if (chunk.size() + json.size() > chunk_bytes) send();
    (chunk += chunk.empty() ? '[' : ',') += json;
  }
  send();
}

}  // namespace tablecast::db::snowflake
