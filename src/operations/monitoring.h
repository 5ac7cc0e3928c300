// The server's health check and metrics. Work only counts, in memory and under locks that it holds anyway; the rest is
// read on demand.
#pragma once

#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "engine/plan_control.h"
#include "events/topics.h"
#include "operations/disk_watch.h"
#include "operations/exposition.h"

namespace tablecast::operations {

// What keeps the server from committing runs, if anything. Anyone may ask, so these name no path, project or error. It
// does not return while the scheduler or the catalog is stuck.
std::vector<std::string> health_problems(engine::DataFolder& folder, engine::PlanControl& plans,
                                         const run::Runner& runner);

// All but those of HTTP.
Exposition collect_metrics(engine::DataFolder& folder, engine::PlanControl& plans, run::Runner& runner,
                           events::Topics& topics, DiskWatch& disk, MemoryBudget& memory, Timestamp started);

}  // namespace tablecast::operations
