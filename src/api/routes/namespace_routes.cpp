#include <nlohmann/json.hpp>

#include "access/keyring.h"
#include "api/routes/routes.h"
#include "connectors/registry.h"
#include "dataset/service/datasets.h"
#include "engine/definitions/namespaces.h"

namespace tablecast::api {
namespace {

engine::Naming parse_naming(const JsonObject& body) {
  return {body.optional_text("name"), body.optional_text("description"), body.optional_text("keep")};
}

bool defines_dataset(const JsonObject& json) { return json.text("type") == engine::dataset_connection_type; }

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

Json project_json(const engine::Project& project) {
  return {{"name", project.name}, {"description", project.description}, {"created", format_timestamp(project.created)}};
}

Json collection_json(engine::Engine& engine, const engine::Collection& collection) {
  Json connection;
  if (engine::is_dataset(collection)) {
    connection = {{"type", collection.connection_type}, {"fields", Json::object()}};
  } else if (collection.connection) {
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

Response update_project(const Scope& scope, access::Keyring& keyring) {
  const auto naming = parse_naming(JsonObject(scope.request.json({"name", "description"})));
  // A clash would tell which names other projects have.
  if (naming.name && naming.name != scope.request.project()) {
    scope.request.caller->require(Access::administer, access::every_project, "Renaming a project");
  }
  engine::update_project(scope.engine, scope.request.segment("project"), naming);
  keyring.reload();
  Response response(
      project_json(scope.engine.topology()->project(naming.name.value_or(scope.request.segment("project")))));
  response.audit_project = naming.name;
  if (naming.name) response.audit_detail = "Named " + *naming.name;
  return response;
}

Response list_collections(const Scope& scope) {
  Json list = Json::array();
  for (const auto& collection : scope.topology->collections()) {
    if (collection.project == scope.project) list.push_back(collection_json(scope.engine, collection));
  }
  return list;
}

Response edit_collection(const Scope& scope, dataset::Datasets& datasets, bool creates) {
  const Json json = scope.request.json({"name", "description", "connection", "keep"});
  const JsonObject body(json);
  const auto name = creates ? body.text("name") : scope.request.segment("collection");
  const auto naming = parse_naming(body);
  std::set<std::string> notes;
  auto edit = guarded_edit(scope, notes);
  const auto connection = take_connection(body, name, edit);
  edit.make = [&](const engine::DatasetRecords& records) {
    return creates ? engine::collection_creation(scope.engine, scope.project, naming, connection, records)
                   : engine::collection_update(scope.engine, scope.project, name, naming, connection, records);
  };
  const auto warnings = datasets.edit(edit).warnings;
  if (creates) notes.insert(name);
  Json reply = current_collection(scope, naming.name.value_or(name));
  if (!warnings.empty()) reply["warnings"] = warnings;
  return noted(reply, notes);
}

Response delete_collection(const Scope& scope, dataset::Datasets& datasets) {
  std::set<std::string> notes;
  auto edit = guarded_edit(scope, notes);
  edit.make = [&](const engine::DatasetRecords& /*records*/) {
    return engine::collection_deletion(scope.engine, scope.project, scope.request.segment("collection"));
  };
  datasets.edit(edit);
  return noted(Json::object(), notes);
}

Json check_json(const std::optional<Connection>& connection, const Home& home) {
  return {{"message",
           connection ? engine::check_connection(*connection, home) : "An embedded location needs no connection"}};
}

Response check_collection(const Scope& scope, dataset::Datasets& datasets) {
  scope.request.json({});
  const auto& collection = scope.topology->collection(scope.project, scope.request.segment("collection"));
  if (!collection.connection) fail(Code::not_found, "The collection '{}' has no connection", collection.name);
  if (engine::is_dataset(collection)) {
    return Json{{"message", datasets.check(scope.request.segment("project"), collection.name)}};
  }
  return check_json(scope.engine.catalog().connections.get(*collection.connection), scope.engine.home());
}

Json connection_types() {
  Json types = Json::array();
  for (const auto& connector : connect::all_connectors()) {
    Json fields = Json::array();
    for (const auto& field : connector.fields) {
      fields.push_back({{"name", field.name},
                        {"required", field.required},
                        {"usual", field.required || field.usual},
                        {"secret", field.kind == connect::ConnectionField::Kind::secret},
                        {"example", field.example},
                        {"help", field.help}});
    }
    if (!fields.empty()) types.push_back({{"type", connector.type}, {"fields", std::move(fields)}});
  }
  return types;
}

std::optional<Connection> prepared_body(const Request& request, const Home& home) {
  const Json json = parse_json(request.body);
  const JsonObject body(json);
  if (defines_dataset(body)) return dataset::location_connection(body, home);
  return engine::prepare_connection(parse_connection(body), home);
}

}  // namespace

dataset::DatasetEdit guarded_edit(const Scope& scope, std::set<std::string>& notes) {
  return {.project = scope.project, .authorize = [&request = scope.request, &notes](const std::string& change) {
            request.caller->require(Access::administer, request.project(), change);
            notes.insert(change);
          }};
}

std::optional<engine::ConnectionSpec> take_connection(const JsonObject& body, const std::string& collection,
                                                      dataset::DatasetEdit& edit) {
  const auto json = body.optional_object("connection");
  if (!json || !defines_dataset(*json)) return json.transform(parse_connection);
  edit.definitions.emplace(collection, *json);
  return std::nullopt;
}

void add_namespace_routes(Router& router, engine::Engine& engine, dataset::Datasets& datasets,
                          access::Keyring& keyring) {
  router.add("GET /api/v1/projects", Access::user, [&engine](const Request& request) {
    Json list = Json::array();
    for (const auto topology = engine.topology(); const auto& project : topology->projects()) {
      if (request.caller->may(Access::member, project.name)) list.push_back(project_json(project));
    }
    return list;
  });
  router.add("POST /api/v1/projects", Access::administer, [&engine](const Request& request) {
    const auto naming = parse_naming(JsonObject(request.json({"name", "description"})));
    engine::create_project(engine, naming);
    return noted(project_json(engine.topology()->project(*naming.name)), {*naming.name});
  });
  add_project_route(router, engine, "GET ", Access::member, [](const Scope& scope) -> Response {
    return project_json(scope.topology->project(scope.request.segment("project")));
  });
  add_project_route(router, engine, "PATCH ", Access::administer,
                    [&](const Scope& scope) { return update_project(scope, keyring); });
  add_project_route(router, engine, "DELETE ", Access::administer, [&](const Scope& scope) -> Response {
    engine::delete_project(scope.engine, scope.request.segment("project"));
    keyring.reload();
    return Json::object();
  });

  add_project_route(router, engine, "GET /collections", Access::read, list_collections);
  add_project_route(router, engine, "POST /collections", Access::develop,
                    [&](const Scope& scope) { return edit_collection(scope, datasets, true); });
  add_project_route(router, engine, "GET /collections/{collection}", Access::read, [](const Scope& scope) -> Response {
    return current_collection(scope, scope.request.segment("collection"));
  });
  add_project_route(router, engine, "PATCH /collections/{collection}", Access::develop,
                    [&](const Scope& scope) { return edit_collection(scope, datasets, false); });
  add_project_route(router, engine, "DELETE /collections/{collection}", Access::develop,
                    [&](const Scope& scope) { return delete_collection(scope, datasets); });
  add_project_route(router, engine, "POST /collections/{collection}/check", Access::develop,
                    [&](const Scope& scope) { return check_collection(scope, datasets); });

  router.add("GET /api/v1/connection-types", Access::user,
             [](const Request& /*request*/) { return connection_types(); });
  router.add("POST /api/v1/connections/validate", Access::user, [&engine](const Request& request) {
    prepared_body(request, engine.home());
    return Json::object();
  });
  router.add("POST /api/v1/connections/check", Access::administer, [&engine](const Request& request) {
    return check_json(prepared_body(request, engine.home()), engine.home());
  });
}

}  // namespace tablecast::api
