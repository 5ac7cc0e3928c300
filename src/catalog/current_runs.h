// Where each function of a project stands.
#pragma once

#include <map>
#include <optional>

#include "catalog/database.h"
#include "model/status.h"

namespace tablecast::catalog {

struct CurrentRun {
  RunId id;
  PlanId plan;
  RunStatus status = RunStatus::waiting;
  std::optional<Timestamp> ended;
  int warning_count = 0;
};

// Each function's newest run, unless one shortly before that is still running. A function with no run has no entry.
std::map<FunctionKey, CurrentRun> current_runs(Database& database, ProjectKey project);

}  // namespace tablecast::catalog
