#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "base/exact_numbers.h"
#include "dataset/service/datasets.h"

namespace tablecast::api {
namespace {

Json capture_json(const dataset::DatasetReport& report) {
  const auto interval = report.capture_interval;
  const auto last = report.last_capture;
  return {{"enabled", report.captures},
          {"interval_seconds", interval ? Json(interval->count()) : Json()},
          {"last", last.transform(format_timestamp)},
          {"next", last && interval ? Json(format_timestamp(*last + *interval)) : Json()}};
}

Json dataset_json(const std::string& name, const dataset::DatasetReport& report) {
  Json location{{"type", report.location_type}, {"path", nullptr}, {"enableEvents", report.enable_events}};
  for (const auto& [field, value] : report.location_fields) location[field] = value;
  Json schemas = Json::object();
  for (const auto& schema : report.schemas) {
    Json& properties = schemas[schema.name] = Json::object();
    for (const auto& property : schema.properties) properties[property.name] = dataset::type_text(property);
  }
  return {{"name", name},
          {"location", std::move(location)},
          {"schemas", std::move(schemas)},
          {"topics", report.topics},
          {"capture", capture_json(report)},
          {"state", report.stream.state},
          {"pending_rows", report.stream.pending_rows},
          {"lag_seconds", report.stream.lag_seconds},
          {"error", report.stream.error}};
}

Json list_datasets(const Scope& scope, dataset::Datasets& datasets) {
  Json list = Json::array();
  for (const auto& collection : scope.topology->collections()) {
    if (collection.project != scope.project || !engine::is_dataset(collection)) continue;
    try {
      list.push_back(dataset_json(collection.name, datasets.report(scope.request.segment("project"), collection.name)));
    } catch (const Error& error) {
      list.push_back({{"name", collection.name}, {"state", "stopped"}, {"error", error.what()}});
    }
  }
  return list;
}

}  // namespace

void add_dataset_routes(Router& router, const engine::TopologySource& topologies, dataset::Datasets& datasets) {
  using Handler = std::function<Json(const Request&, const std::string& project, const std::string& name)>;
  const auto add = [&](std::string_view method, std::string_view suffix, Access access, const Handler& handler) {
    router.add(formatted("{} /api/v1/projects/{{project}}/datasets/{{name}}{}", method, suffix), access,
               [handler](const Request& request) {
                 return handler(request, request.segment("project"), request.segment("name"));
               });
  };
  add_project_route(router, topologies, "GET /datasets", Access::read,
                    [&](const Scope& scope) { return list_datasets(scope, datasets); });
  add("GET", "", Access::read, [&](const Request& /*request*/, const auto& project, const auto& name) {
    return dataset_json(name, datasets.report(project, name));
  });
  add("POST", "/capture", Access::develop, [&](const Request& request, const auto& project, const auto& name) {
    datasets.capture(project, name, JsonObject(request.json({"full"})).flag("full"));
    return dataset_json(name, datasets.report(project, name));
  });
  add("POST", "/transactions", Access::write_data, [&](const Request& request, const auto& project, const auto& name) {
    return datasets.open(project, name)->transactions.start(parse_json(request.body, JsonRules::exact()));
  });
  add("GET", "/transactions/{id}", Access::write_data,
      [&](const Request& request, const auto& project, const auto& name) {
        return datasets.open(project, name)->transactions.report(request.segment("id"));
      });
}

}  // namespace tablecast::api
