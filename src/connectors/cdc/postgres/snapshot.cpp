#include "connectors/cdc/postgres/snapshot.h"

#include "base/text.h"
#include "connectors/cdc/postgres/layout.h"
#include "connectors/cdc/postgres/relation.h"
#include "db/postgres/reader.h"

namespace tablecast::connect::postgres {
namespace {

// Without the tables that inherit from it, which have changes of their own.
std::string rows_of(const Table& table) { return table.is_partitioned ? table.name : "ONLY " + table.name; }

// A table that was truncated or rewritten after the snapshot looks empty to it, and a query takes the partitions of
// now. Here pg_class is as of the snapshot, and the functions are not.
void lock_unchanged(FeedClient& client, const Table& table) {
  client.execute(formatted("LOCK TABLE {} IN ACCESS SHARE MODE", rows_of(table)));
  std::vector<std::string> parts;
  for (const auto& part : table.parts) parts.push_back(std::to_string(part.id));
  if (!client.is_true(formatted(R"({0}::regclass = {1}::oid
      AND NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY ({2}) AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid))
      AND (NOT {3} OR ARRAY(SELECT relid::oid FROM pg_partition_tree({1}::oid) WHERE isleaf ORDER BY 1) = {2}))",
                                literal(table.name), table.id, formatted("'{{{}}}'::oid[]", join(parts, ",")),
                                table.is_partitioned))) {
    fail(Code::unavailable, "It was truncated or altered as its snapshot began");
  }
}

Scan read_rows(const Session& session, FeedClient& client, const Table& table) {
  std::vector<std::string> names;
  for (const auto& column : table.columns) {
    if (!table.choices.excludes(column.name)) names.push_back(quoted_name(column.name));
  }
  sql::SnapshotRows rows(session, table.choices);
  read_query(client, {{formatted("SELECT {} FROM {}", join(names, ", "), rows_of(table))}}, rows);
  auto scan = rows.finish();
  if (rows.declared() != Relation::of(client, table, table.columns).described.schema) {
    fail(Code::unavailable, "It was altered as its snapshot began");
  }
  return scan;
}

}  // namespace

std::map<std::size_t, Scan> read_snapshot(const Session& session, FeedClient& client, const std::string& snapshot,
                                          const FeedOptions& options, const Tables& tables, Position& position,
                                          const std::vector<std::size_t>& slots) {
  const auto place = [](const Table& table) { return formatted("Table '{}'", table.shown); };
  client.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + literal(snapshot));
  expect_same_rows(client, options, tables, position);
  for (const auto slot : slots) at_place(place(tables[slot]), [&] { lock_unchanged(client, tables[slot]); });
  std::map<std::size_t, Scan> scans;
  for (const auto slot : slots) {
    const Table& table = tables[slot];
    scans[slot] = at_place(place(table), [&] { return read_rows(session, client, table); });
    session.log(formatted("The snapshot of '{}' has {}", table.shown, counted(scans[slot].rows, "row")));
  }
  client.execute("COMMIT");
  return scans;
}

}  // namespace tablecast::connect::postgres
