// A project's functions, how they are wired and where each stands, in one reply that a client can wait for.
#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "api/http/long_polls.h"
#include "api/routes/routes.h"
#include "catalog/current_runs.h"

namespace tablecast::api {
namespace {

Json cron_json(const CronSchedule& cron, std::optional<Timestamp> next) {
  return {{"mask", cron.mask()}, {"timezone", cron.timezone()}, {"next", next.transform(format_timestamp)}};
}

Json run_json(const catalog::CurrentRun& run) {
  return {{"id", run.id.text},
          {"plan", run.plan.text},
          {"status", to_string(run.status)},
          {"ended", run.ended.transform(format_timestamp)},
          {"warning_count", run.warning_count}};
}

Json node_json(catalog::States& states, const engine::Function& function, const catalog::CurrentRun* run) {
  const Definition& definition = *function.definition;
  std::set<std::string> inputs;
  for (const auto& input : definition.inputs) inputs.insert(input.table.text());
  return {{"name", function.name.text()},
          {"kind", to_string(definition.kind)},
          {"connector", definition.connector ? Json(function.connector.type) : Json()},
          {"enabled", function.enabled},
          {"inputs", inputs},
          {"triggers", texts_of(definition.triggers)},
          {"outputs", texts_of(definition.outputs)},
          {"cron", definition.cron ? cron_json(*definition.cron, states.next_tick(function.key)) : Json()},
          {"run", run != nullptr ? run_json(*run) : Json()}};
}

Response get_graph(const Scope& scope, LongPolls& polls) {
  const auto known = scope.request.count("revision");
  std::uint64_t revision = 0;  // Taken first, so that what follows is no older than it.
  polls.wait(scope.request, [&](std::chrono::milliseconds patience) {
    revision = scope.engine.await_revision(known, patience);
    return !known || std::cmp_not_equal(*known, revision);
  });
  const auto topology = scope.engine.topology();
  const auto runs = catalog::current_runs(scope.engine.catalog().database, scope.project);
  Json functions = Json::array();
  for (const auto& [key, function] : topology->functions()) {
    if (function.project != scope.project) continue;
    const auto run = runs.find(key);
    functions.push_back(node_json(scope.engine.catalog().states, function, run == runs.end() ? nullptr : &run->second));
  }
  return Json{{"revision", revision}, {"functions", std::move(functions)}};
}

}  // namespace

void add_graph_routes(Router& router, engine::Engine& engine) {
  add_project_route(router, engine, "GET /graph?wait&revision", Access::read,
                    [polls = std::make_shared<LongPolls>()](const Scope& scope) { return get_graph(scope, *polls); });
}

}  // namespace tablecast::api
