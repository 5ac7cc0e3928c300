#include "api/routes/routes.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/text.h"

namespace tablecast::api {

Scope::Scope(engine::Engine& engine, const Request& request)
    : engine(engine),
      request(request),
      topology(engine.topology()),
      project(topology->project(request.segment("project")).key) {
  if (const auto collection = request.parameter("collection")) topology->collection(project, *collection);
}

bool Scope::lists(ProjectKey owner, const QualifiedName& item) const {
  return owner == project && request.parameter("collection").value_or(item.collection) == item.collection;
}

void add_project_route(Router& router, engine::Engine& engine, std::string_view route, Access access,
                       std::function<Response(const Scope&)> handler) {
  router.add(
      replace_all(route, " ", " /api/v1/projects/{project}"), access,
      [&engine, handler = std::move(handler)](const Request& request) { return handler(Scope(engine, request)); });
}

Response noted(const Json& reply, const std::set<std::string>& notes) {
  Response response(reply);
  response.audit_detail = join({notes.begin(), notes.end()}, "; ");
  return response;
}

void add_server_routes(Router& router, engine::Engine& engine, const ServerFacts& facts) {
  router.add("GET /api/v1/server", Access::user, [&engine, facts](const Request& request) {
    if (!request.caller->may(Access::administer)) {
      return Json{{"url", facts.url}, {"version", TABLECAST_VERSION}, {"paused", engine.is_paused()}};
    }
    return Json{{"pid", ::getpid()},
                {"url", facts.url},
                {"version", TABLECAST_VERSION},
                {"paused", engine.is_paused()},
                {"home", engine.home().root.string()},
                {"started", format_timestamp(facts.started)},
                {"workers", engine.runner().workers()}};
  });
  router.add("POST /api/v1/server/stop", Access::administer, [facts](const Request& request) {
    request.json({});
    facts.stop();
    return Json::object();
  });
  router.add("GET /api/v1/token", Access::owner,
             [facts](const Request& /*request*/) { return Json{{"token", facts.token}}; });
}

}  // namespace tablecast::api
