#include "api/routes/operation_routes.h"

#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "base/log.h"
#include "base/text.h"
#include "operations/backup.h"
#include "operations/health.h"
#include "operations/metrics.h"

namespace tablecast::api {
namespace {

operations::GoOn while_wanted(engine::Engine& engine, const Request& request) {
  return [stop = engine.shutdown_token(), &request] {
    if (stop.stop_requested()) fail(Code::unavailable, "The server is stopping");
    if (request.is_abandoned()) fail(Code::canceled, "The client has gone");
  };
}

Response health(engine::Engine& engine, const Traffic& traffic) {
  if (traffic.is_draining()) return {503, Json{{"status", "stopping"}}};
  const auto problems = operations::health_problems(engine);
  if (problems.empty()) return Json{{"status", engine.is_paused() ? "paused" : "ok"}};
  return {503, Json{{"status", "failing"}, {"problems", problems}}};
}

Response configure_topic(const Scope& scope, operations::FailureTopics& failures) {
  if (scope.request.segment("topic") != events::failures_topic) {
    fail(Code::invalid, "Only {} is configured this way. Other topics are defined in dataset files",
         events::failures_topic);
  }
  const Json body = scope.request.json({"spec"});
  failures.configure(scope.project, JsonObject(body).object("spec"));
  return Json::object();
}

}  // namespace

void add_operation_routes(Router& router, engine::Engine& engine, events::Topics& topics,
                          operations::FailureTopics& failures, Timestamp started) {
  const Traffic& traffic = router.traffic();
  router.add("GET /healthz", Access::anyone, [&](const Request& /*request*/) { return health(engine, traffic); });
  router.add("GET /metrics", Access::read, [&, started](const Request& /*request*/) -> Response {
    auto metrics = operations::collect_metrics(engine, topics, started);
    traffic.add_metrics(metrics);
    return {"text/plain; version=0.0.4; charset=utf-8", metrics.text(), {}};
  });
  router.add("POST /api/v1/server/resume", Access::administer, [&](const Request& request) {
    request.json({});
    const bool was_paused = engine.is_paused();
    engine.resume();
    topics.resume();
    if (was_paused) log_info("Resumed");
    return Json{{"resumed", was_paused}};
  });
  router.add("POST /api/v1/server/verify", Access::administer, [&](const Request& request) {
    request.json({});
    return to_json(operations::verify(engine.home(), operations::cut_of(engine, topics),
                                      operations::files_of(engine.home(), engine.store()),
                                      while_wanted(engine, request)));
  });
  router.add("POST /api/v1/server/backup", Access::administer, [&](const Request& request) {
    const Json body = request.json({"path"});
    const auto report =
        operations::back_up(engine, topics, JsonObject(body).text("path"), while_wanted(engine, request));
    log_info(formatted("Backed up {} to {}", counted(report.files, "file"), report.path.string()));
    return to_json(report);
  });
  add_project_route(router, engine, "PUT /topics/{topic}", Access::administer,
                    [&failures](const Scope& scope) { return configure_topic(scope, failures); });
}

}  // namespace tablecast::api
