#include "connectors/cdc/postgres/tables.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "db/postgres/types.h"

namespace tablecast::connect::postgres {
namespace {

constexpr auto tables_query = R"(SELECT slot, id, format('%s.%I', relnamespace::regnamespace, relname), relkind = 'p',
    pg_has_role(relowner, 'USAGE'), has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(id, 'SELECT'),
    row_security_active(id)
  FROM wanted JOIN pg_class ON oid = id)";

constexpr auto columns_query = R"(SELECT slot, attname, atttypid, atttypmod, attgenerated,
    (SELECT condeferrable FROM pg_constraint WHERE conrelid = id AND contype = 'p' AND attnum = ANY (conkey))
  FROM wanted JOIN pg_attribute ON attrelid = id WHERE attnum > 0 AND NOT attisdropped ORDER BY slot, attnum)";

constexpr auto parts_query = R"(SELECT slot, id, format('%s.%I', relnamespace::regnamespace, relname),
    relkind = 'r' AND relpersistence = 'p', relreplident = 'f', pg_has_role(relowner, 'USAGE')
  FROM below JOIN pg_class ON oid = id WHERE relkind <> 'p' ORDER BY slot, id)";

constexpr auto listings_query = R"(, family (slot, id, is_whole) AS (SELECT slot, id, true FROM wanted
    UNION SELECT slot, relid::oid, true FROM wanted, pg_partition_ancestors(id)
    UNION SELECT slot, id, false FROM (TABLE below EXCEPT TABLE wanted) AS parts),
  ways (slot, is_whole, publication, way, has_columns, has_filter) AS (
    SELECT slot, is_whole, prpubid, oid, prattrs IS NOT NULL, prqual IS NOT NULL
      FROM family JOIN pg_publication_rel ON prrelid = id
    UNION SELECT slot, is_whole, pnpubid, oid, false, false
      FROM family JOIN pg_publication_namespace ON pnnspid = (SELECT relnamespace FROM pg_class WHERE oid = id)
    UNION SELECT slot, true, oid, oid, false, false FROM wanted, pg_publication WHERE puballtables)
  SELECT slot, pubname, way || '.' || p.xmin, is_whole, has_columns, has_filter,
    pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubupdate OR pubdelete,
    pubviaroot AND EXISTS (SELECT FROM family JOIN pg_class ON oid = id WHERE slot = ways.slot AND relkind = 'p'),
    to_jsonb(p) ->> 'pubgencols' = 'n'
      AND EXISTS (SELECT FROM wanted JOIN pg_attribute ON attrelid = id WHERE slot = ways.slot AND attgenerated = 's')
  FROM ways JOIN pg_publication AS p ON p.oid = publication ORDER BY slot, way, is_whole)";

}  // namespace

std::string with_tables(const FeedOptions& options) {
  std::vector<std::string> rows;
  for (const auto& [schema, name] : options.tables) {
    // to_regclass would fail on a schema that the role may not use.
    const auto id = schema.empty() ? formatted("to_regclass({})::oid", literal(quoted_name(name)))
                                   : formatted(R"((SELECT oid FROM pg_class WHERE relname = {}
                                       AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {})))",
                                               literal(name), literal(schema));
    rows.push_back(formatted("({}, {})", rows.size(), id));
  }
  return formatted(R"(WITH RECURSIVE wanted (slot, id) AS (VALUES {}),
    below (slot, id) AS (TABLE wanted UNION ALL SELECT slot, inhrelid FROM below JOIN pg_inherits ON inhparent = id
      WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid)) )",
                   join(rows, ", "));
}

std::vector<std::string> names_of(const std::vector<TableColumn>& columns) {
  return columns | std::views::transform(&TableColumn::name) | std::ranges::to<std::vector>();
}

const Listing* Table::whole_listing(const std::string& publication) const {
  const Listing* whole = nullptr;
  for (const auto& listing : listings) {
    if (listing.publication != publication) continue;
    if (listing.has_column_list || listing.has_row_filter || !listing.has_all_operations || listing.hides_parts ||
        listing.lacks_generated_columns) {
      return nullptr;
    }
    if (listing.has_all_parts && whole == nullptr) whole = &listing;
  }
  return whole;
}

Tables read_tables(FeedClient& client, const FeedOptions& options) {
  Tables tables;
  for (const auto& name : options.tables) tables.push_back({.shown = name.shown()});
  const auto start = with_tables(options);
  const auto table_of = [&](const auto& row) -> Table& { return tables.at(parse_integer(row[0]).value()); };

  for (const auto& row : client.select(start + tables_query)) {
    Table& table = table_of(row);
    table = {table.shown,  db::postgres::to_oid(row[1]), row[2], row[3] == "t", row[4] == "t", row[5] == "t",
             row[6] == "t"};
  }
  for (const auto& row : client.select(start + columns_query)) {
    Table& table = table_of(row);
    if (row[4] == "v") {
      table.virtual_columns.push_back(row[1]);
    } else if (row[4].empty() || client.publishes_generated_columns()) {
      table.columns.push_back({row[1], db::postgres::to_oid(row[2]), db::postgres::to_modifier(row[3])});
    } else {
      table.unlogged_columns.push_back(row[1]);
    }
    if (!row[5].empty()) table.keys.push_back(row[1]);
    table.defers_keys |= row[5] == "t";
  }
  for (const auto& row : client.select(start + parts_query)) {
    table_of(row).parts.push_back({db::postgres::to_oid(row[1]), row[2], row[3] == "t", row[4] == "t", row[5] == "t"});
  }
  for (const auto& row : client.select(start + listings_query)) {
    table_of(row).listings.push_back({row[1], row[2], row[3] == "t", row[4] == "t", row[5] == "t", row[6] == "t",
                                      row[7] == "t", row[8] == "t", row[9] == "t"});
  }
  for (std::size_t slot = 0; slot < options.choices.size(); ++slot) tables[slot].choices = options.choices[slot];
  return tables;
}

void expect_tables(FeedClient& client, const FeedOptions& options, const Tables& tables) {
  const auto current = read_tables(client, options);
  const auto changed = std::ranges::mismatch(tables, current).in1;
  if (changed != tables.end()) fail(Code::unavailable, "The definition of the table '{}' has changed", changed->shown);
}

}  // namespace tablecast::connect::postgres
