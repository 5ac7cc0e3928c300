#include "db/postgres/backend.h"

#include "base/text.h"

namespace tablecast::db::postgres {
namespace {

// As a number, since the text of a time depends on the session's settings.
std::string microseconds(std::string_view time) { return formatted("(extract(epoch FROM {}) * 1000000)::int8", time); }

std::string server_start() { return microseconds("pg_catalog.pg_postmaster_start_time()"); }

}  // namespace

std::string backend_query() {
  return formatted("SELECT pg_catalog.pg_backend_pid(), {}, {}, pg_catalog.pg_is_in_recovery()::int", server_start(),
                   microseconds("pg_catalog.now()"));
}

SessionStatements backend_statements(const PGresult* backend, bool is_pooled) {
  const auto cell = [&](int column) { return parse_integer(PQgetvalue(backend, 0, column)).value_or(0); };
  const auto is_same_server = formatted("{} = {}", server_start(), cell(1));
  const auto rows = formatted("pg_catalog.pg_stat_activity WHERE pid = {} AND {}", cell(0), is_same_server);
  const auto is_ours = is_pooled ? formatted("{} = {}", microseconds("xact_start"), cell(2))
                                 : formatted("{} <= {}", microseconds("backend_start"), cell(2));
  // A role that the login takes by default may not see the login's sessions.
  constexpr std::string_view as_login = "SET LOCAL role NONE; SET LOCAL statement_timeout = 0";
  // Another server is one of several that share the reading, or else it has taken this one's place.
  return {
      .inquiry = formatted(R"({0}; SELECT coalesce(
        (SELECT CASE WHEN wait_event IN ('ClientRead', 'ClientWrite') THEN 'stalled' WHEN {2} THEN 'working'
          WHEN backend_start IS NULL OR state = 'disabled' THEN 'unknown' ELSE 'stalled' END FROM {1}),
        CASE WHEN NOT {3} AND ({4} = 1 OR pg_catalog.pg_is_in_recovery()) THEN 'unknown' ELSE 'stalled' END))",
                           as_login, rows, is_ours, is_same_server, cell(3)),
      // To end a commit's wait for a standby would show it as done before it is safe.
      .ending = formatted(
          "{}; SELECT pg_catalog.pg_terminate_backend(pid) FROM {} AND {} AND wait_event IS DISTINCT FROM 'SyncRep'",
          as_login, rows, is_ours)};
}

}  // namespace tablecast::db::postgres
