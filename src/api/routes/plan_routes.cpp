#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/http/long_polls.h"
#include "api/routes/routes.h"
#include "engine/scheduling/server_pause.h"

namespace tablecast::api {
namespace {

constexpr std::int64_t default_limit = 100;

catalog::History& history(const Scope& scope) { return scope.engine.catalog().history; }
PlanKey plan_of(const Scope& scope) { return history(scope).plan(scope.project, {scope.request.segment("id")}).key; }
catalog::RunRecord run_of(const Scope& scope) {
  return history(scope).run(scope.project, {scope.request.segment("id")});
}

Json summary_json(const catalog::PlanRecord& plan) {
  return {{"id", plan.id.text},  {"status", to_string(plan.status)},        {"function", plan.function},
          {"cause", plan.cause}, {"opened", format_timestamp(plan.opened)}, {"warning_count", plan.warning_count}};
}

std::string_view reason_of(engine::Engine& engine, const catalog::RunRecord& run) {
  if (run.status == RunStatus::waiting && engine.awaits_resume(run.function_key)) return engine::paused_reason;
  return run.reason;
}

Json run_json(engine::Engine& engine, const catalog::RunRecord& run) {
  return {{"id", run.id.text},
          {"plan", run.plan.text},
          {"function", run.function},
          {"status", to_string(run.status)},
          {"reason", reason_of(engine, run)},
          {"error", run.error},
          {"traceback", run.traceback},
          {"warnings", run.warnings},
          {"attempts", run.attempts},
          {"started", run.started.transform(format_timestamp)},
          {"ended", run.ended.transform(format_timestamp)},
          {"rows", run.rows},
          {"outputs", versions_json(engine.catalog().lineage.outputs(run.key))}};
}

Json runs_json(engine::Engine& engine, const std::vector<catalog::RunRecord>& runs) {
  Json list = Json::array();
  for (const auto& run : runs) list.push_back(run_json(engine, run));
  return list;
}

Json logs_json(engine::Engine& engine, const std::vector<catalog::RunRecord>& runs) {
  Json list = Json::array();
  for (const auto& run : runs) {
    for (const auto& log : engine.logs(run.key)) {
      list.push_back({{"function", run.function}, {"trx", run.id.text}, {"attempt", log.attempt}, {"text", log.text}});
    }
  }
  return list;
}

Response list_plans(const Scope& scope) {
  Json list = Json::array();
  for (const auto& plan :
       history(scope).newest_plans(scope.project, scope.request.count("limit").value_or(default_limit))) {
    list.push_back(summary_json(plan));
  }
  return list;
}

Response get_plan(const Scope& scope, LongPolls& polls) {
  const PlanKey plan = plan_of(scope);
  const auto known = scope.request.count("revision");
  engine::PlanReport report;
  polls.wait(scope.request, [&](std::chrono::milliseconds patience) {
    report = scope.engine.watch(plan, patience, known);
    return report.plan.status != PlanStatus::running || (known && std::cmp_not_equal(*known, report.revision));
  });
  return plan_json(scope.engine, report);
}

Response recover_plan(const Scope& scope) {
  scope.request.json({});
  return Json{{"plans", plan_ids(scope.engine, scope.engine.recover(plan_of(scope)))}};
}

Response cancel_plan(const Scope& scope) {
  scope.request.json({});
  const PlanKey plan = plan_of(scope);
  scope.engine.cancel(plan);
  return plan_json(scope.engine, scope.engine.watch(plan));
}

Response list_runs(const Scope& scope) {
  const auto limit = scope.request.count("limit").value_or(default_limit);
  const auto plan = scope.request.parameter("plan");
  if (!plan) return runs_json(scope.engine, history(scope).newest_runs(scope.project, limit));
  auto runs = history(scope).runs(history(scope).plan(scope.project, {*plan}).key);
  std::ranges::reverse(runs);
  runs.resize(std::min<std::size_t>(runs.size(), limit));
  return runs_json(scope.engine, runs);
}

Response list_function_runs(const Scope& scope) {
  const FunctionKey function = scope.topology->function(scope.project, scope.name()).key;
  const auto limit = scope.request.count("limit").value_or(default_limit);
  return runs_json(scope.engine, history(scope).newest_runs(function, limit));
}

}  // namespace

Json plan_json(engine::Engine& engine, const engine::PlanReport& report) {
  Json json = summary_json(report.plan);
  json["revision"] = report.revision;
  json["runs"] = runs_json(engine, report.runs);
  return json;
}

Json plan_ids(engine::Engine& engine, const std::vector<PlanKey>& plans) {
  Json ids = Json::array();
  for (const auto plan : plans) ids.push_back(engine.catalog().history.plan(plan).id.text);
  return ids;
}

void add_plan_routes(Router& router, engine::Engine& engine) {
  add_project_route(router, engine, "GET /plans?limit", Access::read, list_plans);
  add_project_route(router, engine, "GET /plans/{id}?wait&revision", Access::read,
                    [polls = std::make_shared<LongPolls>()](const Scope& scope) { return get_plan(scope, *polls); });
  add_project_route(router, engine, "GET /plans/{id}/logs", Access::read, [](const Scope& scope) -> Response {
    return logs_json(scope.engine, history(scope).runs(plan_of(scope)));
  });
  add_project_route(router, engine, "POST /plans/{id}/recover", Access::develop, recover_plan);
  add_project_route(router, engine, "POST /plans/{id}/cancel", Access::develop, cancel_plan);
  add_project_route(router, engine, "GET /runs?plan&limit", Access::read, list_runs);
  add_project_route(router, engine, "GET /collections/{collection}/functions/{name}/runs?limit", Access::read,
                    list_function_runs);
  add_project_route(router, engine, "GET /runs/{id}", Access::read,
                    [](const Scope& scope) -> Response { return run_json(scope.engine, run_of(scope)); });
  add_project_route(router, engine, "GET /runs/{id}/logs", Access::read,
                    [](const Scope& scope) -> Response { return logs_json(scope.engine, {run_of(scope)}); });
}

}  // namespace tablecast::api
