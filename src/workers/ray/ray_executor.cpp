#include "workers/ray/ray_executor.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/limits.h"
#include "base/parallel.h"
#include "store/remote/staging.h"

namespace tablecast::run {
namespace {

Command driver_command(const WorkerSettings& settings, const Home& home) {
  Command command = python_command(settings, home.scratch());
  command.arguments.insert(command.arguments.end(), {"-m", "tablecast.cluster", settings.ray->address});
  // How the server's owner gives Ray a token or certificates. They go no further than the driver.
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("RAY_")) command.environment.emplace_back(*variable);
  }
  return command;
}

Json bucket_json(const store::Staging& staging, const RaySettings& settings) {
  const auto access = staging.access();
  Json bucket{{"staging", staging.uri()},
              {"region", access.region},
              {"endpoint", access.endpoint},
              {"outage_seconds", settings.outage_seconds}};
  if (const auto& keys = access.credentials) {
    bucket["keys"] = {{"access_key", keys->access_key_id},
                      {"secret_key", keys->secret_access_key},
                      {"session_token", keys->session_token}};
  }
  if (access.expiry) bucket["expiry"] = format_timestamp(*access.expiry);
  return bucket;
}

// By URI, for a node to check its downloads and to find them in its cache.
Json checksums_of(Arguments& arguments) {
  Json checksums = Json::array();
  for (auto& frame : arguments.frames) {
    for (const DataFile* file : files_in(frame.scan)) {
      if (!file->checksum.empty()) checksums.push_back(Json::array({file->uri, file->checksum}));
    }
  }
  return checksums;
}

// A reply names its files as a local worker's does, and lists the size and checksum of each in the same order.
void inspect_files(Reply& reply, const std::vector<JsonObject>& reported, const store::Staging& staging,
                   const Definition& definition) {
  std::vector<std::pair<std::size_t, Part*>> files;
  for (std::size_t slot = 0; slot < reply.results.size(); ++slot) {
    if (!reply.results[slot]) continue;
    for (auto& part : *reply.results[slot]) {
      if (std::holds_alternative<Path>(part)) files.emplace_back(slot, &part);
    }
  }
  if (files.size() != reported.size()) fail(Code::internal, "The worker did not describe each of its files");
  const auto inspect = [&](std::size_t index) {
    const JsonObject& file = reported[index];
    const auto [slot, part] = files[index];
    const std::string name = std::get<Path>(*part).filename();
    *part = at_place(result_name(definition, slot), [&] {
      return staging.inspect(name, file.optional_integer("bytes").value_or(0), file.text("checksum"));
    });
  };
  in_parallel(files.size(), inspect, store::parallel_transfers);
}

}  // namespace

RayExecutor::RayExecutor(Environments& environments, const store::Store& store, const Home& home,
                         const WorkerSettings& settings)
    : environments_(environments), store_(store), settings_(*settings.ray), driver_(driver_command(settings, home)) {}

Json RayExecutor::task_for(const CodeSource& code, const Path& root, const std::string& request) {
  Json task{{"request", request},
            {"code", {{"hash", code.hash}, {"root", root.string()}}},
            {"cache_bytes", settings_.cache_bytes},
            {"reply_bytes", limits::worker_message_bytes}};
  if (settings_.memory_bytes) task["memory_limit"] = *settings_.memory_bytes;
  if (const auto wanted = environments_.requirements(code)) {
    task["requirements"] = {{"folder", wanted->folder}, {"hash", wanted->hash}, {"version", TABLECAST_VERSION}};
  }
  return task;
}

std::string RayExecutor::inspect(const CodeSource& code, const Path& root, const std::string& request,
                                 std::string_view place, RunLog& log, TimeLimit& time) {
  return at_place(place, [&] { return driver_.exchange(task_for(code, root, request), log, time); });
}

Reply RayExecutor::run(const CodeSource& code, const Call& call, const Placement& placement, RunLog& log,
                       TimeLimit& time) {
  const store::Staging staging = store_.stage(time.stop());
  Arguments shared = call.arguments;
  for (auto& frame : shared.frames) frame.scan = staging.share(std::move(frame.scan));
  Call sent = call.relocated(shared, call.folder);
  sent.expects_small_results = false;  // A task's results come back through the bucket.

  Json task = task_for(code, call.root, run_request(sent));
  task["bucket"] = bucket_json(staging, settings_);
  task["checksums"] = checksums_of(shared);
  task["uses_ray_data"] = placement.uses_ray_data;
  if (placement.cpus) task["cpus"] = *placement.cpus;
  if (placement.memory_bytes) task["memory"] = *placement.memory_bytes;

  const auto text = driver_.exchange(std::move(task), log, time);
  Reply reply = parse_run_reply(text, sent);
  const Json fields = parse_json(text);
  inspect_files(reply, JsonObject(fields).objects("files"), staging, call.definition);
  return reply;
}

}  // namespace tablecast::run
