#include "db/postgres/source_dialect.h"

namespace tablecast::connect::postgres {
namespace {

// Any role sees the locks, though not when another's transaction began. A standby knows the primary's only by number.
// A snapshot's xmax follows the newest transaction that has ended, and age() counts from there to the next to begin.
constexpr std::string_view open_transactions = R"(SELECT coalesce(l.virtualxid, l.transactionid::text)
  FROM pg_catalog.pg_locks AS l LEFT JOIN pg_catalog.pg_stat_activity AS a USING (pid)
  WHERE l.locktype IN ('virtualxid', 'transactionid') AND l.granted
    AND (l.pid IS NULL OR (l.pid <> pg_backend_pid() AND a.datname = current_database() AND a.usesysid IS NOT NULL))
  UNION SELECT n::text FROM pg_current_snapshot() AS s, generate_series(pg_snapshot_xmin(s)::text::bigint,
    pg_snapshot_xmax(s)::text::bigint + age(pg_snapshot_xmax(s)::xid) - 1) AS n
  WHERE pg_is_in_recovery() AND pg_xact_status(n::text::xid8) = 'in progress')";

// A table that was truncated, rewritten or replaced after the snapshot began looks empty to it. Here pg_class is as of
// the snapshot, and the functions are not.
std::vector<std::string> review(sql::SqlSession& database, const sql::BoundQuery& /*query*/, bool /*shares_snapshot*/) {
  const auto replaced = database.select(R"(SELECT l.relation::regclass
    FROM pg_catalog.pg_locks AS l LEFT JOIN pg_catalog.pg_class AS c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND CASE WHEN c.oid IS NULL
      THEN pg_relation_filenode(l.relation) IS NOT NULL
      ELSE c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)) END)");
  if (!replaced.empty()) fail(Code::unavailable, "{} was truncated or replaced as the query began", replaced[0][0]);
  return {};
}

}  // namespace

sql::SourceDialect source_dialect() {
  return {.syntax = {.escape_strings = true, .dollar_quotes = true, .nested_comments = true},
          .cursor = {.list_transactions = open_transactions, .is_no_time = "= '-infinity'"},
          .review = review};
}

}  // namespace tablecast::connect::postgres
