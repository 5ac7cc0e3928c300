// The statuses of a run (one call of one function) and of a plan (all the runs that follow from one trigger).
#pragma once

#include <string_view>

namespace tablecast {

enum class RunStatus { waiting, running, committed, skipped, failed, blocked, held, canceled };
enum class PlanStatus { running, succeeded, failed, canceled };

std::string_view to_string(RunStatus status);
std::string_view to_string(PlanStatus status);
RunStatus parse_run_status(std::string_view text);
PlanStatus parse_plan_status(std::string_view text);

}  // namespace tablecast
