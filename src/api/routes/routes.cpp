#include "api/routes/routes.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace tablecast::api {

Scope::Scope(const engine::TopologySource& topologies, const Request& request)
    : request(request), topology(topologies.current()), project(topology->project(request.segment("project")).key) {
  if (const auto collection = request.parameter("collection")) topology->collection(project, *collection);
}

bool Scope::lists(ProjectKey owner, const QualifiedName& item) const {
  return owner == project && request.parameter("collection").value_or(item.collection) == item.collection;
}

void add_project_route(Router& router, const engine::TopologySource& topologies, std::string_view route, Access access,
                       std::function<Response(const Scope&)> handler) {
  router.add(replace_all(route, " ", " /api/v1/projects/{project}"), access,
             [&topologies, handler = std::move(handler)](const Request& request) {
               return handler(Scope(topologies, request));
             });
}

Response noted(const Json& reply, const std::set<std::string>& notes) {
  Response response(reply);
  response.audit_detail = join({notes.begin(), notes.end()}, "; ");
  return response;
}

}  // namespace tablecast::api
