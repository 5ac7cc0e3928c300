#include "api/routes/attention.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace tablecast::api {
namespace {

constexpr std::int64_t causes_per_function = 20;  // LIMIT
constexpr double tolerated_lag_seconds = 60;

Json action(std::string_view kind, std::string_view text) { return {{"kind", kind}, {"text", text}}; }

Json failures_json(const Scope& scope, catalog::Troubles& troubles, const std::vector<catalog::Queue>& queues) {
  std::map<RunKey, Json, std::greater<>> newest_first;
  for (const auto& [key, function] : scope.topology->functions()) {
    if (function.project != scope.project) continue;
    const auto causes = troubles.standing_failures(key, causes_per_function + 1);
    for (const auto& [newest, count, since, is_partial] : causes | std::views::take(causes_per_function)) {
      const auto failure = troubles.failed_run(newest);
      if (!failure) continue;
      std::int64_t waiting = 0;
      for (const auto& queue : queues) waiting += queue.obstacle == newest ? queue.runs : 0;
      newest_first[newest] = {{"cause", failure->error},
                              {"code", to_string(failure->code)},
                              {"function", function.name.text()},
                              {"run", failure->id.text},
                              {"plan", failure->plan.text},
                              {"count", count},
                              {"is_partial", is_partial},
                              {"has_unlisted_causes", std::cmp_greater(causes.size(), causes_per_function)},
                              {"since", format_timestamp(since)},
                              {"holds", failure->holds},
                              {"waiting", waiting},
                              {"is_passing", failure->code == Code::unavailable},
                              {"action", action_json(*scope.topology, *failure)}};
    }
  }
  Json list = Json::array();
  for (auto& [run, entry] : newest_first) list.push_back(std::move(entry));
  return list;
}

Json lagging_json(const Scope& scope, const engine::PlanControl& plans, const std::vector<catalog::Queue>& queues) {
  Json list = Json::array();
  for (const auto& [key, function] : scope.topology->functions()) {
    if (function.project != scope.project || !function.enabled) continue;
    std::int64_t waiting = 0;
    double lag = 0;
    bool is_held = false;
    for (const auto& queue : queues) {
      if (queue.function != key) continue;
      waiting += queue.runs;
      lag = std::max(lag, std::chrono::duration<double>(now() - queue.since).count());
      is_held |= queue.obstacle.has_value();
    }
    auto reason = plans.why_paused(key);
    if (!reason && lag > tolerated_lag_seconds)
      reason = is_held ? "a failure holds its runs" : "its runs wait to start";
    if (const auto stream = function.definition->is_stream() ? plans.stream_report(key) : std::nullopt) {
      lag = std::max(lag, std::optional<double>(stream->lag_seconds).value_or(0));
      if (stream->error) reason = stream->error;
      if (!reason && lag > tolerated_lag_seconds) reason = "it is behind its source";
    }
    if (!reason) continue;
    list.push_back(
        {{"function", function.name.text()}, {"reason", *reason}, {"waiting", waiting}, {"lag_seconds", lag}});
  }
  return list;
}

// Without figures, which are for admins.
Json disk_json(const operations::DiskOutlook& outlook) {
  using State = operations::DiskOutlook::State;
  if (outlook.state == State::ok) return nullptr;
  return formatted("The server's disk is {}. Free some space, or set a retention.",
                   outlook.state == State::full ? "full, so it takes no new data" : "filling up");
}

}  // namespace

Json action_json(const engine::Topology& topology, const catalog::FailedRun& failure) {
  const auto found = topology.functions().find(failure.function);
  if (found == topology.functions().end()) return nullptr;
  const engine::Function& function = found->second;
  const Definition& definition = *function.definition;
  if (!function.enabled) return action("enable", "The function is disabled. Mend the cause, and enable it.");
  if (failure.is_canceled)
    return action("wait", "The run was canceled. Mend the cause, and trigger the function or wait for its next run.");
  if (failure.is_restore && failure.is_closed)
    return action("wait", "A restore failed. Restore the version again, or wait for the function's next run.");
  if (failure.code == Code::diverged || failure.error.contains("--settle") || failure.error.contains("--new-history"))
    return action("settle",
                  "Trying again cannot help yet. Look at the destination, and take the step that the error gives.");
  const bool tries_again =
      definition.is_stream() || (!failure.is_closed && (failure.holds || definition.kind == FunctionKind::subscriber));
  if (failure.code == Code::unavailable && tries_again)
    return action("wait", "It is tried again by itself, and catches up once the other system is back.");
  // A source is read afresh, so it may have better rows by now.
  if (failure.has_failed_checks && !definition.is_source()) {
    return action("edit",
                  failure.holds
                      ? "The same rows would fail again. Change the code or the check, or cancel the run."
                      : "The same rows would fail again. Publish better rows, or change the code or the check.");
  }
  if (failure.code == Code::user_code) {
    return action("edit", failure.is_closed ? "Mend the code and apply it. Then trigger the function."
                                            : "Mend the code and apply it, which resumes the run.");
  }
  return action("recover", "Mend the cause, and recover the plan.");
}

Json release_note(const engine::Topology& topology, const std::vector<catalog::Queue>& released) {
  std::int64_t runs = 0;
  std::set<std::string> functions;
  for (const auto& queue : released) {
    const auto function = topology.functions().find(queue.function);
    if (function == topology.functions().end()) continue;
    runs += queue.runs;
    functions.insert(function->second.name.text());
  }
  if (runs == 0) return nullptr;
  return formatted("This released {}, which can go ahead without what was canceled: {}", counted(runs, "held run"),
                   join({functions.begin(), functions.end()}, ", "));
}

Json attention_json(const Scope& scope, const OperationParts& parts) {
  auto reader = parts.folder.catalog().readers.read();
  catalog::Troubles troubles(reader->database);
  const auto queues = troubles.queues(scope.project);
  Json failures = failures_json(scope, troubles, queues);
  reader.reset();  // The rest waits for locks.
  return {{"failures", std::move(failures)},
          {"lagging", lagging_json(scope, parts.plans, queues)},
          {"disk", disk_json(parts.disk.outlook())}};
}

}  // namespace tablecast::api
