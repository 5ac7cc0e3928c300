#include <nlohmann/json.hpp>

#include "api/routes.h"
#include "connect/registry.h"
#include "engine/namespaces.h"

namespace tablecast::api {
namespace {

engine::Naming parse_naming(const JsonObject& body) {
  return {body.optional_text("name"), body.optional_text("description"), body.optional_text("keep")};
}

Json project_json(const engine::Project& project) {
  return {{"name", project.name}, {"description", project.description}, {"created", format_timestamp(project.created)}};
}

Json collection_json(engine::Engine& engine, const engine::Collection& collection) {
  Json connection;
  if (collection.connection) {
    Json fields = Json::object();
    for (const auto& [name, value] : engine.catalog().connections.get(*collection.connection).fields) {
      fields[name] = value.secret ? masked_secret : value.text;
    }
    connection = {{"type", collection.connection_type}, {"fields", std::move(fields)}};
  }
  return {{"name", collection.name},
          {"description", collection.description},
          {"created", format_timestamp(collection.created)},
          {"keep", collection.keep},
          {"connection", std::move(connection)}};
}

Json current_collection(const Scope& scope, const std::string& name) {
  return collection_json(scope.engine, scope.engine.topology()->collection(scope.project, name));
}

Response update_project(const Scope& scope) {
  const auto naming = parse_naming(JsonObject(scope.request.json({"name", "description"})));
  engine::update_project(scope.engine, scope.request.segment("project"), naming);
  return project_json(scope.engine.topology()->project(naming.name.value_or(scope.request.segment("project"))));
}

Response list_collections(const Scope& scope) {
  Json list = Json::array();
  for (const auto& collection : scope.topology->collections()) {
    if (collection.project == scope.project) list.push_back(collection_json(scope.engine, collection));
  }
  return list;
}

Response create_collection(const Scope& scope) {
  const Json json = scope.request.json({"name", "description", "connection", "keep"});
  const JsonObject body(json);
  const auto name = body.text("name");
  engine::create_collection(scope.engine, scope.project, parse_naming(body),
                            body.optional_object("connection").transform(parse_connection));
  return current_collection(scope, name);
}

Response update_collection(const Scope& scope) {
  const Json json = scope.request.json({"name", "description", "connection", "keep"});
  const JsonObject body(json);
  const auto& name = scope.request.segment("collection");
  engine::update_collection(scope.engine, scope.project, name, parse_naming(body),
                            body.optional_object("connection").transform(parse_connection));
  return current_collection(scope, body.optional_text("name").value_or(name));
}

Response check_collection(const Scope& scope) {
  const auto& collection = scope.topology->collection(scope.project, scope.request.segment("collection"));
  if (!collection.connection) fail(Code::not_found, "The collection '{}' has no connection", collection.name);
  const auto connection = scope.engine.catalog().connections.get(*collection.connection);
  return Json{{"message", engine::check_connection(connection, scope.engine.home())}};
}

Json connection_types() {
  Json types = Json::array();
  for (const auto& connector : connect::all_connectors()) {
    Json fields = Json::array();
    for (const auto& field : connector.fields) {
      fields.push_back({{"name", field.name},
                        {"required", field.required},
                        {"secret", field.kind == connect::ConnectionField::Kind::secret},
                        {"example", field.example},
                        {"help", field.help}});
    }
    if (!fields.empty()) types.push_back({{"type", connector.type}, {"fields", std::move(fields)}});
  }
  return types;
}

Connection prepared_body(const Request& request, const Home& home) {
  return engine::prepare_connection(parse_connection(JsonObject(parse_json(request.body))), home);
}

}  // namespace

engine::ConnectionSpec parse_connection(const JsonObject& json) {
  json.allow_only({"type", "fields", "folder", "origin"});
  engine::ConnectionSpec spec{{json.text("type")},
                              json.optional_text("folder").value_or(""),
                              json.optional_text("origin").value_or("Connection")};
  const auto fields = json.object("fields");
  for (const auto& name : fields.names()) {
    const auto field = fields.object(name);
    field.allow_only({"value", "secret"});
    spec.connection.fields[name] = {field.text("value"), field.flag("secret")};
  }
  return spec;
}

void add_namespace_routes(Router& router, engine::Engine& engine) {
  router.add("GET /api/v1/projects", [&engine](const Request& /*request*/) {
    Json list = Json::array();
    for (const auto topology = engine.topology(); const auto& project : topology->projects()) {
      list.push_back(project_json(project));
    }
    return list;
  });
  router.add("POST /api/v1/projects", [&engine](const Request& request) {
    const auto naming = parse_naming(JsonObject(request.json({"name", "description"})));
    engine::create_project(engine, naming);
    return project_json(engine.topology()->project(*naming.name));
  });
  add_project_route(router, engine, "GET ", [](const Scope& scope) -> Response {
    return project_json(scope.topology->project(scope.request.segment("project")));
  });
  add_project_route(router, engine, "PATCH ", update_project);
  add_project_route(router, engine, "DELETE ", [](const Scope& scope) -> Response {
    engine::delete_project(scope.engine, scope.request.segment("project"));
    return Json::object();
  });

  add_project_route(router, engine, "GET /collections", list_collections);
  add_project_route(router, engine, "POST /collections", create_collection);
  add_project_route(router, engine, "GET /collections/{collection}", [](const Scope& scope) -> Response {
    return current_collection(scope, scope.request.segment("collection"));
  });
  add_project_route(router, engine, "PATCH /collections/{collection}", update_collection);
  add_project_route(router, engine, "DELETE /collections/{collection}", [](const Scope& scope) -> Response {
    engine::delete_collection(scope.engine, scope.project, scope.request.segment("collection"));
    return Json::object();
  });
  add_project_route(router, engine, "POST /collections/{collection}/check", check_collection);

  router.add("GET /api/v1/connection-types", [](const Request& /*request*/) { return connection_types(); });
  router.add("POST /api/v1/connections/validate", [&engine](const Request& request) {
    prepared_body(request, engine.home());
    return Json::object();
  });
  router.add("POST /api/v1/connections/check", [&engine](const Request& request) {
    return Json{{"message", engine::check_connection(prepared_body(request, engine.home()), engine.home())}};
  });
}

}  // namespace tablecast::api
