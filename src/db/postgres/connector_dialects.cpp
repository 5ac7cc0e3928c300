#include "db/postgres/connector_dialects.h"

#include "base/text.h"
#include "db/postgres/types.h"

namespace tablecast::db::postgres {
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
std::vector<std::string> review(SqlSession& database, const BoundQuery& /*query*/, bool /*shares_snapshot*/) {
  const auto replaced = database.select(R"(SELECT l.relation::regclass
    FROM pg_catalog.pg_locks AS l LEFT JOIN pg_catalog.pg_class AS c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND CASE WHEN c.oid IS NULL
      THEN pg_relation_filenode(l.relation) IS NOT NULL
      ELSE c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)) END)");
  if (!replaced.empty()) fail(Code::unavailable, "{} was truncated or replaced as the query began", replaced[0][0]);
  return {};
}

class PostgresWriteDialect final : public WriteDialect {
 public:
  using WriteDialect::WriteDialect;

  // With no database in the address, it is the one named after the role.
  std::string catalog_name() override { return database().select("SELECT current_database()").at(0).at(0); }

  TableName place_for(const TableName& table) override {
    if (!table.schema.empty()) return table;
    const auto own = database().select(formatted(
        "SELECT current_schema() WHERE NOT has_table_privilege({}, 'SELECT, INSERT')", oid_of(database(), table)));
    return own.empty() ? table : TableName{own[0][0], table.name};
  }

  std::vector<ForeignKey> keys_from(const TableName& child) override {
    auto keys = foreign_keys(formatted("conrelid IN (({}) UNION {})", with_those_below(child), above(child)));
    for (auto& key : keys) key.child = child;
    return keys;
  }

  // A delete reaches the tables below this one, and a key to a partitioned table above it holds for it too.
  std::vector<ForeignKey> keys_to(const TableName& parent) override {
    auto keys = foreign_keys(formatted("confrelid IN (({}) UNION {})", with_those_below(parent), above(parent)));
    for (auto& key : keys) key.parent = parent;
    return keys;
  }

  Triggers triggers(const TableName& table) override {
    // The bits of tgtype are: for each row 1, before 2, insert 4, delete 8, update 16.
    const auto found = database().select(formatted(R"(SELECT bool_or(tgtype & 3 = 3 AND tgtype & 20 <> 0),
        bool_or(tgtype & 12 <> 0) OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = {0})
          OR EXISTS (SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class AS c ON c.oid = inhrelid
                     WHERE inhparent = {0} AND NOT relispartition)
      FROM pg_catalog.pg_trigger WHERE tgrelid IN ({1}) AND NOT tgisinternal AND tgenabled IN ('O', 'A'))",
                                                   oid_of(database(), table), with_those_below(table)));
    return {.rewrite_rows = found.at(0).at(0) == "t", .see_moves = found[0].at(1) == "t"};
  }

  std::optional<Names> unique_columns(const TableName& table) override {
    Names names;
    // An index depends on the columns in its expressions and its predicate.
    for (const auto& row : database().select(formatted(R"(SELECT DISTINCT attname, attgenerated <> ''
      FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid
      WHERE indrelid IN ({}) AND (indisunique OR indisexclusion) AND (attnum = ANY (indkey) OR EXISTS (
        SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = indexrelid
          AND refobjid = attrelid AND refobjsubid = attnum)))",
                                                       with_those_below(table)))) {
      if (row[1] == "t") return std::nullopt;
      names.push_back(row[0]);
    }
    return names;
  }

  void open_scale(SqlColumn& column) const override {
    auto& type = column.type;
    if (type.family != Family::decimal && type.family != Family::array) return;
    SqlType& number = type.children.empty() ? type : type.children[0].type;
    number.precision.reset();
    number.name = "numeric";
    if (type.family == Family::array) type.name = "numeric[]";
  }

  // A database's own collation is deterministic. Types such as citext are in the other family.
  bool compares_exactly(const SqlColumn& column) const override {
    return column.type.family != Family::other && column.collation.empty();
  }

  // Some types have no equality, but all have text. A frame gives all its decimals one scale.
  std::string exact(const std::string& value, const SqlColumn& column) const override {
    if (column.type.family == Family::integer || column.type.family == Family::decimal) return value;
    return formatted("({}::text COLLATE \"C\")", value);
  }

  // Otherwise two replacements at once would each miss the other's rows, and both sets would stay.
  void lock_table(const TableName& table) override {
    database().execute(formatted("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", database().quoted(table)));
  }

  void with_constraints_deferred(const std::function<void()>& work) override {
    database().execute("SET CONSTRAINTS ALL DEFERRED");
    work();
    database().execute("SET CONSTRAINTS ALL IMMEDIATE");
  }

  // Only a superuser could.
  bool suspends_foreign_keys() const override { return false; }

  // Reading their results one after the other makes them run in order, which unique indexes need.
  void execute_together(const Names& statements) override {
    if (statements.size() < 2) return WriteDialect::execute_together(statements);
    Names steps;
    Names results;
    for (const auto& statement : statements) {
      results.push_back(formatted("TABLE tablecast_step_{}", steps.size()));
      steps.push_back(formatted("tablecast_step_{} AS ({} RETURNING 1)", steps.size(), statement));
    }
    database().select(
        formatted("WITH {} SELECT count(*) FROM ({}) AS steps", join(steps, ", "), join(results, " UNION ALL ")));
  }

  Names row_identity() const override { return {"tableoid", "ctid"}; }

  // A cascade would reach the rows that a policy hides. With this setting, a query that has a policy fails.
  std::string lock_rows() override {
    database().execute("SET LOCAL row_security = off");
    return " FOR UPDATE OF t";
  }

 private:
  std::string above(const TableName& table) const {
    return formatted("SELECT relid::oid FROM pg_catalog.pg_partition_ancestors({})", oid_of(database(), table));
  }

  std::string with_those_below(const TableName& table) const {
    return formatted(R"(WITH RECURSIVE below (id) AS (SELECT {}
      UNION SELECT inhrelid FROM below JOIN pg_catalog.pg_inherits ON inhparent = id) TABLE below)",
                     oid_of(database(), table));
  }

  // Before version 15 there is no confdelsetcols.
  std::vector<ForeignKey> foreign_keys(const std::string& condition) const {
    return parse_foreign_keys(database().select(formatted(R"(SELECT k.oid, cn.nspname, c.relname, ca.attname,
        pn.nspname, p.relname, pa.attname,
        CASE WHEN confdeltype IN ('a', 'r') THEN 'RESTRICT' WHEN confdeltype = 'c' THEN 'CASCADE'
          WHEN confdeltype = 'n' AND to_jsonb(k) ->> 'confdelsetcols' IS NULL THEN 'SET NULL' END,
        CASE WHEN confupdtype IN ('a', 'r') THEN 'RESTRICT' WHEN confupdtype = 'c' THEN 'CASCADE'
          WHEN confupdtype = 'n' THEN 'SET NULL' END
      FROM pg_catalog.pg_constraint AS k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS u (child, parent, n)
      JOIN pg_catalog.pg_class AS c ON c.oid = conrelid JOIN pg_catalog.pg_namespace AS cn ON cn.oid = c.relnamespace
      JOIN pg_catalog.pg_class AS p ON p.oid = confrelid JOIN pg_catalog.pg_namespace AS pn ON pn.oid = p.relnamespace
      JOIN pg_catalog.pg_attribute AS ca ON ca.attrelid = conrelid AND ca.attnum = u.child
      JOIN pg_catalog.pg_attribute AS pa ON pa.attrelid = confrelid AND pa.attnum = u.parent
      WHERE contype = 'f' AND conparentid = 0 AND {} ORDER BY k.oid, u.n)",
                                                          condition)));
  }
};

}  // namespace

SourceDialect source_dialect() {
  return {.syntax = {.escape_strings = true, .dollar_quotes = true, .nested_comments = true},
          .cursor = {.list_transactions = open_transactions, .is_no_time = "= '-infinity'"},
          .review = review};
}

std::unique_ptr<WriteDialect> write_dialect(SqlSession& database) {
  return std::make_unique<PostgresWriteDialect>(database);
}

}  // namespace tablecast::db::postgres
