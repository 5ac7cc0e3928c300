// Runs a SQL transformer, in place of the worker that a Python one would get.
#pragma once

#include <optional>
#include <stop_token>

#include "model/run_log.h"
#include "run/job.h"
#include "run/outputs.h"
#include "sql/sql_engine.h"
#include "workers/protocol.h"

namespace tablecast::run {

// Gives its result to `outputs`, and returns how many rows it wrote. It follows its inputs' changes where it can.
//
// Gives nothing, and says so in `log`, while an input has no version, as its columns are then unknown. The run has
// then read nothing, so its cursors must not move.
std::optional<std::int64_t> run_sql_function(sql::SqlEngine& sql, catalog::Versions& versions, const Job& job,
                                             const workers::Call& call, Outputs& outputs, RunLog& log,
                                             const std::stop_token& stop);

}  // namespace tablecast::run
