// The routes of docs/http-api.md. They translate between JSON and the engine, and decide nothing.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "api/http/router.h"
#include "engine/definitions/connection_setup.h"
#include "engine/engine.h"

namespace tablecast::dataset {
class Datasets;
struct DatasetEdit;
}  // namespace tablecast::dataset

namespace tablecast::access {
class Keyring;
}

namespace tablecast::api {

struct ServerFacts {
  std::string url;
  std::string token;
  Timestamp started;
  std::function<void()> stop;
};

void add_server_routes(Router& router, engine::Engine& engine, const ServerFacts& facts);
void add_namespace_routes(Router& router, engine::Engine& engine, dataset::Datasets& datasets,
                          access::Keyring& keyring);
void add_function_routes(Router& router, engine::Engine& engine, dataset::Datasets& datasets);
void add_dataset_routes(Router& router, engine::Engine& engine, dataset::Datasets& datasets);
void add_table_routes(Router& router, engine::Engine& engine);
void add_sql_routes(Router& router, engine::Engine& engine);
void add_version_routes(Router& router, engine::Engine& engine);
void add_openapi_routes(Router& router);
void add_plan_routes(Router& router, engine::Engine& engine);
void add_graph_routes(Router& router, engine::Engine& engine);
void add_console_routes(Router& router, const Path& folder);

// A request to a route under one project, with the definitions as they stood when it came.
struct Scope {
  Scope(engine::Engine& engine, const Request& request);

  // What the route's {collection} and {name} say.
  QualifiedName name() const { return {request.segment("collection"), request.segment("name")}; }
  const engine::Table& table() const { return topology->table(project, name()); }
  // Whether a listing's `collection` parameter, if there is one, takes this.
  bool lists(ProjectKey owner, const QualifiedName& item) const;

  engine::Engine& engine;
  const Request& request;
  std::shared_ptr<const engine::Topology> topology;
  ProjectKey project;
};

// `route` is as for Router::add, with its path under the project's.
void add_project_route(Router& router, engine::Engine& engine, std::string_view route, Access access,
                       std::function<Response(const Scope&)> handler);

// An edit whose changes to connections, locations and outside topics need an admin, and are noted for the audit log.
dataset::DatasetEdit guarded_edit(const Scope& scope, std::set<std::string>& notes);
// `reply`, with what the audit log is to say of it.
Response noted(const Json& reply, const std::set<std::string>& notes);
// The `connection` of `body`, if it has one. A dataset's definition goes to `edit` instead, under `collection`.
std::optional<engine::ConnectionSpec> take_connection(const JsonObject& body, const std::string& collection,
                                                      dataset::DatasetEdit& edit);
Timestamp parse_moment(const std::string& text);
std::vector<std::string> texts_of(const std::vector<QualifiedName>& names);
Json schema_json(const Schema& schema);
Json versions_json(const std::vector<catalog::VersionName>& versions);
Json plan_json(engine::Engine& engine, const engine::PlanReport& report);
Json plan_ids(engine::Engine& engine, const std::vector<PlanKey>& plans);

}  // namespace tablecast::api
