#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "api/http/long_polls.h"
#include "api/routes/attention.h"
#include "api/routes/routes.h"
#include "base/text.h"
#include "catalog/listings.h"
#include "engine/scheduling/server_pause.h"

namespace tablecast::api {
namespace {

using PlanScope = ScopeWith<PlanParts>;

constexpr std::int64_t default_limit = 100;

PlanKey plan_of(const PlanScope& scope) {
  return scope.readers.read()->history.plan(scope.project, {scope.request.segment("id")}).key;
}

catalog::RunRecord run_of(const PlanScope& scope, catalog::Reader& reader) {
  return reader.history.run(scope.project, {scope.request.segment("id")});
}

Json summary_json(const catalog::PlanRecord& plan, const std::vector<std::string>& failed) {
  return {{"id", plan.id.text},
          {"status", to_string(plan.status)},
          {"function", plan.function},
          {"cause", plan.cause},
          {"opened", format_timestamp(plan.opened)},
          {"warning_count", plan.warning_count},
          {"name", plan.name},
          {"failed", failed}};
}

// What it takes to describe the runs of one reply.
struct RunContext {
  catalog::Reader& reader;
  const engine::PlanControl& plans;
  const engine::Topology& topology;
  catalog::Troubles troubles{reader.database};
};

// A run comes after its function's earlier runs, and those of whatever writes a table that it reads or watches.
std::vector<FunctionKey> functions_before(const engine::Topology& topology, FunctionKey function) {
  std::vector<FunctionKey> functions{function};
  if (!topology.functions().contains(function)) return functions;
  const auto& node = topology.graph().node(function);
  for (const auto* tables : {&node.inputs, &node.references, &node.triggers}) {
    for (const auto table : *tables) {
      const auto writer = topology.tables().at(table).writer;
      if (writer && !std::ranges::contains(functions, *writer)) functions.push_back(*writer);
    }
  }
  return functions;
}

std::optional<catalog::RunName> awaited_by(RunContext& context, const catalog::RunRecord& run) {
  if (run.status == RunStatus::held || run.status == RunStatus::blocked) return context.troubles.obstacle(run.key);
  if (run.status != RunStatus::waiting) return std::nullopt;
  return context.troubles.awaited(run.key, run.plan, functions_before(context.topology, run.function_key));
}

std::string reason_of(const engine::PlanControl& plans, const catalog::RunRecord& run,
                      const std::optional<catalog::RunName>& awaited) {
  if (run.status != RunStatus::waiting) return run.reason;
  if (plans.awaits_resume(run.function_key)) return std::string(engine::paused_reason);
  if (awaited)
    return "waits for " + awaited->function + (awaited->plan == run.plan ? "" : " in plan " + awaited->plan.text);
  return run.error ? "waits to be tried again"
                   : "waits for room: among the server's runs, on its connection or on disk";
}

bool may_recover(const catalog::RunRecord& run) {
  // One that waits after an error may be in a pause, which recovering ends.
  return run.status == RunStatus::failed || run.status == RunStatus::held ||
         (!run.closed && (run.status == RunStatus::blocked || (run.status == RunStatus::waiting && run.error)));
}

bool may_cancel(const catalog::RunRecord& run) { return !run.closed; }

Json seconds_json(const RunProfile& profile) {
  Json seconds;
  for (std::size_t phase = 0; phase < phase_count; ++phase) {
    seconds[phase_names.name(static_cast<RunPhase>(phase))] =
        std::chrono::duration<double>(profile.times.at(phase)).count();
  }
  return seconds;
}

Json checks_json(const std::optional<RunProfile>& profile) {
  Json list = Json::array();
  if (!profile) return list;
  for (const auto& [table, name, failed, on_fail] : profile->checks)
    list.push_back({{"table", table}, {"name", name}, {"failed", failed}, {"on_fail", on_fail}});
  return list;
}

Json metadata_json(const std::optional<RunProfile>& profile) {
  Json metadata = Json::object();
  if (!profile) return metadata;
  for (const auto& [name, value] : profile->metadata) metadata[name] = parse_json(value);
  return metadata;
}

Json run_json(RunContext& context, const catalog::RunRecord& run) {
  const auto awaited = awaited_by(context, run);
  const auto failure = run.status == RunStatus::failed ? context.troubles.failed_run(run.key) : std::nullopt;
  const auto why_full = run.profile ? run.profile->why_full : std::nullopt;
  return {{"id", run.id.text},
          {"plan", run.plan.text},
          {"function", run.function},
          {"status", to_string(run.status)},
          {"reason", reason_of(context.plans, run, awaited)},
          {"waits_for",
           awaited ? Json{{"function", awaited->function}, {"run", awaited->run.text}, {"plan", awaited->plan.text}}
                   : Json()},
          {"action", failure ? action_json(context.topology, *failure) : Json()},
          {"error", run.error},
          {"traceback", run.traceback},
          {"warnings", run.warnings},
          {"checks", checks_json(run.profile)},
          {"metadata", metadata_json(run.profile)},
          {"attempts", run.attempts},
          {"started", run.started.transform(format_timestamp)},
          {"ended", run.ended.transform(format_timestamp)},
          {"rows", run.rows},
          {"refresh", why_full ? Json(why_full->empty() ? "incremental" : "full") : Json()},
          {"refresh_reason", why_full == "" ? std::nullopt : why_full},
          {"seconds", run.profile ? seconds_json(*run.profile) : Json()},
          {"peak_memory_bytes", run.profile ? run.profile->peak_memory_bytes : std::nullopt},
          {"outputs", versions_json(context.reader.lineage.outputs(run.key))}};
}

Json runs_json(RunContext context, const std::vector<catalog::RunRecord>& runs) {
  Json list = Json::array();
  for (const auto& run : runs) list.push_back(run_json(context, run));
  return list;
}

Json logs_json(engine::PlanControl& plans, const std::vector<catalog::RunRecord>& runs) {
  Json list = Json::array();
  for (const auto& run : runs) {
    for (const auto& log : plans.logs(run.key)) {
      list.push_back({{"function", run.function}, {"trx", run.id.text}, {"attempt", log.attempt}, {"text", log.text}});
    }
  }
  return list;
}

// `statuses` are those that may be asked for.
catalog::ListingFilter filter_of(const PlanScope& scope, const std::vector<std::string>& statuses) {
  const Request& request = scope.request;
  const auto moment = [&](std::string_view name) {
    return request.parameter(name).transform([](const std::string& text) { return parse_moment(text, true); });
  };
  catalog::ListingFilter filter{{.status = request.parameter("status"),
                                 .since = moment("since"),
                                 .until = moment("until"),
                                 .limit = request.count("limit").value_or(default_limit)}};
  filter.needs_warnings = request.flag("warnings");
  if (filter.status && !std::ranges::contains(statuses, *filter.status)) {
    fail(Code::invalid, "'status' must be one of {}, not '{}'", join(statuses, ", "), *filter.status);
  }
  if (const auto function = request.parameter("function")) {
    if (!function->contains('/')) fail(Code::invalid, "Name the function as collection/name, not '{}'", *function);
    const auto slash = function->find('/');
    filter.function =
        scope.topology->function(scope.project, {function->substr(0, slash), function->substr(slash + 1)}).key;
  }
  return filter;
}

catalog::ListingFilter run_filter_of(const PlanScope& scope) {
  auto filter =
      filter_of(scope, {"waiting", "running", "committed", "skipped", "failed", "blocked", "held", "canceled"});
  if (const auto id = scope.request.parameter("before")) {
    const auto reader = scope.readers.read();
    const auto run = reader->history.run(scope.project, {*id});
    filter.before_run = run.key;
    filter.before_plan = reader->history.plan(scope.project, run.plan).key;
  }
  return filter;
}

Response list_plans(const PlanScope& scope) {
  auto filter = filter_of(scope, {"running", "succeeded", "failed", "canceled"});
  const auto reader = scope.readers.read();
  if (const auto id = scope.request.parameter("before"))
    filter.before_plan = reader->history.plan(scope.project, {*id}).key;
  catalog::Listings listings(reader->database);
  Json list = Json::array();
  for (const auto& plan : listings.plans(scope.project, filter))
    list.push_back(summary_json(plan, listings.failed_functions(plan.key)));
  return list;
}

Response get_plan(const PlanScope& scope, LongPolls& polls) {
  const PlanKey plan = plan_of(scope);
  const auto known = scope.request.count("revision");
  engine::PlanReport report;
  polls.wait(scope.request, [&](std::chrono::milliseconds patience) {
    report = scope.plans.watch(plan, patience, known);
    return report.plan.status != PlanStatus::running || (known && std::cmp_not_equal(*known, report.revision));
  });
  return plan_json(*scope.topology, scope.readers, scope.plans, report);
}

// What a request to recover or cancel is for: a plan, or one of its runs.
struct Target {
  PlanKey plan;
  std::optional<RunKey> only;
  std::vector<catalog::RunRecord> runs;
  std::string_view noun;
  std::string status;
};

Target plan_target(const PlanScope& scope) {
  scope.request.json({});
  const auto reader = scope.readers.read();
  const auto plan = reader->history.plan(scope.project, {scope.request.segment("id")});
  return {plan.key, std::nullopt, reader->history.runs(plan.key), "plan", std::string(to_string(plan.status))};
}

Target run_target(const PlanScope& scope) {
  scope.request.json({});
  const auto reader = scope.readers.read();
  const auto run = run_of(scope, *reader);
  return {reader->history.plan(scope.project, run.plan).key, run.key, {run}, "run", std::string(to_string(run.status))};
}

Json recover(const PlanScope& scope, const Target& target) {
  Json note;
  if (std::ranges::none_of(target.runs, may_recover)) {
    note = formatted("There is nothing to recover: the {}'s status is {}", target.noun, target.status);
    // A timer may have got there first, and the caller then has what it wanted.
    if (target.status == "canceled" || target.status == "blocked")
      fail(Code::conflict, "{}. To run a function again: tablecast fn trigger", note.get<std::string>());
  }
  return {{"plans", plan_ids(scope.readers, scope.plans.recover(target.plan, target.only))}, {"note", std::move(note)}};
}

// Returns what the caller should know, or null.
Json cancel(const PlanScope& scope, const Target& target) {
  if (std::ranges::none_of(target.runs, may_cancel)) {
    if (target.status == "canceled") return formatted("The {} was canceled already", target.noun);
    // A later plan can make a failure final at any moment, and the caller then has what it wanted.
    if (target.status == "failed" || target.status == "blocked")
      return "There is nothing to cancel: the failure is final, and holds nothing";
    // It may have ended a moment ago, which a script cannot rule out.
    return formatted("There is nothing to cancel: the {} has ended, and its status is {}", target.noun, target.status);
  }
  auto queues = catalog::Troubles(scope.readers.read()->database).queues(scope.project);
  std::erase_if(queues, [&](const catalog::Queue& queue) {
    return !queue.obstacle || !std::ranges::contains(target.runs, *queue.obstacle, &catalog::RunRecord::key);
  });
  scope.plans.cancel(target.plan, target.only);
  return release_note(*scope.topology, queues);
}

Response recover_plan(const PlanScope& scope) { return recover(scope, plan_target(scope)); }

Response cancel_plan(const PlanScope& scope) {
  const Target target = plan_target(scope);
  Json note = cancel(scope, target);
  Json plan = plan_json(*scope.topology, scope.readers, scope.plans, scope.plans.watch(target.plan));
  plan["note"] = std::move(note);
  return plan;
}

Json current_run(const PlanScope& scope) {
  const auto reader = scope.readers.read();
  RunContext context{*reader, scope.plans, *scope.topology};
  return run_json(context, run_of(scope, *reader));
}

Response get_run(const PlanScope& scope) { return current_run(scope); }

Response recover_run(const PlanScope& scope) { return recover(scope, run_target(scope)); }

Response cancel_run(const PlanScope& scope) {
  Json note = cancel(scope, run_target(scope));
  Json run = current_run(scope);
  run["note"] = std::move(note);
  return run;
}

Response list_runs(const PlanScope& scope) {
  auto filter = run_filter_of(scope);
  const auto reader = scope.readers.read();
  if (const auto plan = scope.request.parameter("plan")) filter.plan = reader->history.plan(scope.project, {*plan}).key;
  return runs_json({*reader, scope.plans, *scope.topology},
                   catalog::Listings(reader->database).runs(scope.project, filter));
}

Response list_function_runs(const PlanScope& scope) {
  auto filter = run_filter_of(scope);
  filter.function = scope.topology->function(scope.project, scope.name()).key;
  const auto reader = scope.readers.read();
  return runs_json({*reader, scope.plans, *scope.topology},
                   catalog::Listings(reader->database).runs(scope.project, filter));
}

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

// A project's functions, how they are wired and where each stands, in one reply that a client can wait for.
Response get_graph(const PlanScope& scope, LongPolls& polls) {
  const auto known = scope.request.count("revision");
  std::uint64_t revision = 0;  // Taken first, so that what follows is no older than it.
  polls.wait(scope.request, [&](std::chrono::milliseconds patience) {
    revision = scope.plans.await_revision(known, patience);
    return !known || std::cmp_not_equal(*known, revision);
  });
  const auto topology = scope.topologies.current();
  std::map<FunctionKey, std::optional<std::string>> pauses;
  std::map<FunctionKey, std::optional<std::string>> streams;
  for (const auto& [key, function] : topology->functions()) {
    if (function.project != scope.project) continue;
    // Asking takes the scheduler's lock, so those that cannot be paused are left out.
    if (function.definition->cron || function.definition->is_stream() || scope.plans.awaits_resume(key))
      pauses[key] = scope.plans.why_paused(key);
    if (!function.definition->is_stream()) continue;
    if (const auto report = scope.plans.stream_report(key)) streams[key] = report->state;
  }
  const auto reader = scope.readers.read();
  const auto runs = reader->history.current_runs(scope.project);
  catalog::Troubles troubles(reader->database);
  Json functions = Json::array();
  for (const auto& [key, function] : topology->functions()) {
    if (function.project != scope.project) continue;
    const auto run = runs.find(key);
    functions.push_back(node_json(reader->states, function, run == runs.end() ? nullptr : &run->second));
    const auto failure = troubles.newest_failure(key);
    functions.back()["failure"] = failure ? Json{{"run", failure->run.text}, {"plan", failure->plan.text}} : Json();
    functions.back()["paused"] = pauses[key];
    functions.back()["stream"] = streams[key];
  }
  return Json{{"revision", revision}, {"functions", std::move(functions)}};
}

}  // namespace

Json plan_json(const engine::Topology& topology, catalog::Readers& readers, const engine::PlanControl& plans,
               const engine::PlanReport& report) {
  std::vector<std::string> failed;
  for (const auto& run : report.runs) {
    if (run.status == RunStatus::failed) failed.push_back(run.function);
  }
  Json json = summary_json(report.plan, failed);
  json["may_recover"] = std::ranges::any_of(report.runs, may_recover);
  json["may_cancel"] = std::ranges::any_of(report.runs, may_cancel);
  json["revision"] = report.revision;
  json["runs"] = runs_json({*readers.read(), plans, topology}, report.runs);
  return json;
}

Json plan_ids(catalog::Readers& readers, const std::vector<PlanKey>& plans) {
  Json ids = Json::array();
  for (const auto plan : plans) ids.push_back(readers.read()->history.plan(plan).id.text);
  return ids;
}

void add_plan_routes(Router& router, const PlanParts& parts) {
  add_project_route(
      router, parts, "GET /graph?wait&revision", Access::read,
      [polls = std::make_shared<LongPolls>()](const PlanScope& scope) { return get_graph(scope, *polls); });
  add_project_route(router, parts, "GET /plans?function&status&since&until&limit&before&warnings", Access::read,
                    list_plans);
  add_project_route(
      router, parts, "GET /plans/{id}?wait&revision", Access::read,
      [polls = std::make_shared<LongPolls>()](const PlanScope& scope) { return get_plan(scope, *polls); });
  add_project_route(router, parts, "GET /plans/{id}/logs", Access::read, [](const PlanScope& scope) -> Response {
    const PlanKey plan = plan_of(scope);
    const auto runs = scope.readers.read()->history.runs(plan);
    return logs_json(scope.plans, runs);
  });
  add_project_route(router, parts, "POST /plans/{id}/recover", Access::develop, recover_plan);
  add_project_route(router, parts, "POST /plans/{id}/cancel", Access::develop, cancel_plan);
  add_project_route(router, parts, "GET /runs?plan&function&status&since&until&limit&before&warnings", Access::read,
                    list_runs);
  add_project_route(router, parts,
                    "GET /collections/{collection}/functions/{name}/runs?status&since&until&limit&before&warnings",
                    Access::read, list_function_runs);
  add_project_route(router, parts, "GET /runs/{id}", Access::read, get_run);
  add_project_route(router, parts, "POST /runs/{id}/recover", Access::develop, recover_run);
  add_project_route(router, parts, "POST /runs/{id}/cancel", Access::develop, cancel_run);
  add_project_route(router, parts, "GET /runs/{id}/logs", Access::read, [](const PlanScope& scope) -> Response {
    const auto run = run_of(scope, *scope.readers.read());
    return logs_json(scope.plans, {run});
  });
}

}  // namespace tablecast::api
