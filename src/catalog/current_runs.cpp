#include "catalog/current_runs.h"

#include <string>
#include <utility>

namespace tablecast::catalog {
namespace {

std::pair<FunctionKey, CurrentRun> read_entry(Query& row) {
  return {row.read<FunctionKey>(),
          CurrentRun{row.read<RunId>(), row.read<PlanId>(), parse_run_status(row.read<std::string>()),
                     row.read<std::optional<Timestamp>>(), row.read<int>()}};
}

}  // namespace

std::map<FunctionKey, CurrentRun> current_runs(Database& database, ProjectKey project) {
  // Looking at a few runs of each function keeps the cost apart from the length of the history.
  const auto entries = database.rows(read_entry, R"(
    SELECT f.key, r.id, p.id, r.status, r.ended, json_array_length(r.warnings)
    FROM collections c JOIN functions f ON f.collection = c.key
    JOIN runs r ON r.key = (
      SELECT key FROM (SELECT key, status FROM runs WHERE function = f.key ORDER BY key DESC LIMIT 16)
      ORDER BY status = 'running' DESC, key DESC LIMIT 1)
    JOIN plans p ON p.key = r.plan
    WHERE c.project = ?)",
                                     project);
  return {entries.begin(), entries.end()};
}

}  // namespace tablecast::catalog
