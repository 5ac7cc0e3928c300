#include "model/status.h"

#include "base/enum_names.h"

namespace tablecast {
namespace {

constexpr EnumNames<RunStatus, 8> run_statuses{
    "run status", {"waiting", "running", "committed", "skipped", "failed", "blocked", "held", "canceled"}};
constexpr EnumNames<PlanStatus, 4> plan_statuses{"plan status", {"running", "succeeded", "failed", "canceled"}};

}  // namespace

std::string_view to_string(RunStatus status) { return run_statuses.name(status); }
std::string_view to_string(PlanStatus status) { return plan_statuses.name(status); }
RunStatus parse_run_status(std::string_view text) { return run_statuses.parse(text); }
PlanStatus parse_plan_status(std::string_view text) { return plan_statuses.parse(text); }

}  // namespace tablecast
