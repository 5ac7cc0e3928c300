// The API's description, and the routes that it is held to.
#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "base/text.h"

namespace tablecast::api {

void add_openapi_routes(Router& router) {
  router.add("GET /api/v1/openapi.json", Access::user, [](const Request& /*request*/) {
    return Response("application/json",
#include "openapi.inc"
                    , nullptr);
  });
  router.add("GET /api/v1/routes", Access::user, [&router](const Request& /*request*/) {
    Json list = Json::array();
    for (const auto& route : router.routes()) {
      list.push_back({{"method", route.method},
                      {"path", join(route.path, "/")},
                      {"parameters", route.parameters},
                      {"access", access::access_names.name(route.access)}});
    }
    return list;
  });
}

}  // namespace tablecast::api
