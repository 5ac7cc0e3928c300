// `apply` and `run`: make the server match a project folder.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/plan_watch.h"
#include "cli/exit.h"
#include "cli/files/project_file.h"
#include "cli/files/project_folder.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

constexpr Flag dry_run{"--dry-run", "", "List the changes, and make none"};
constexpr Flag prune{"--prune", "", "Also delete what the folder no longer has"};
constexpr Flag keep_connections{"--keep-connections", "", "Pass over connection and dataset files, and their secrets"};

Json request_for(const Path& project, const Arguments& arguments) {
  if (arguments.has(prune) && arguments.has(keep_connections)) {
    fail_usage("--prune would delete what --keep-connections passes over. Give only one");
  }
  if (arguments.has(flags::confirm) && !arguments.has(prune)) fail_usage("--confirm goes with --prune");
  Json collections = Json::array();
  for (const auto& collection : read_project(project, !arguments.has(keep_connections))) {
    collections.push_back({{"name", collection.code.folder},
                           {"connection", collection.connection ? to_request(*collection.connection) : Json()},
                           {"code", to_request(collection.code)},
                           {"files", collection.files}});
  }
  if (collections.empty() && !arguments.has(prune)) {
    fail(Code::invalid,
         "{} has no collections: none of its subfolders holds a function or a connection file.\n"
         "To see a project's layout: tablecast init DIR",
         project.string());
  }
  return {{"collections", std::move(collections)}, {"project", read_project_file(project)}};
}

std::string change_line(const JsonObject& change) {
  return formatted("{} {} {}", change.text("action"), change.text("kind"), change.text("name"));
}

// Lists what pruning would delete and has that confirmed. False if there is nothing.
bool confirm_pruning(Invocation& call, Json request) {
  request["dry_run"] = true;
  const Json preview = call.server.send("POST", call.project() / "apply", request);
  std::int64_t deletions = 0;
  for (const auto& change : JsonObject(preview).objects("changes")) {
    if (change.text("action") != "delete") continue;
    print_note("Would " + change_line(change));
    ++deletions;
  }
  if (deletions > 0) call.confirm_deleting(counted(deletions, "item"));
  return deletions > 0;
}

Json apply_folder(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Path project = arguments.get_operand("the project's folder");
  const auto unused = warnings_of_unused_files(project);
  print_warnings({{"warnings", unused}});
  Json request = request_for(project, arguments);
  request["dry_run"] = arguments.has(dry_run);
  request["prune"] = arguments.has(prune);
  if (arguments.has(prune) && !arguments.has(dry_run) && !arguments.has(flags::confirm)) {
    request["prune"] = confirm_pruning(call, request);
  }
  Json reply = call.server.send("POST", call.project() / "apply", request);
  print_warnings(reply);
  for (const auto& warning : unused) reply["warnings"].push_back(warning);
  return reply;
}

void show_changes(const JsonObject& reply, bool is_dry_run) {
  const auto changes = reply.objects("changes");
  if (changes.empty()) return print_line("No changes");
  print_line(formatted("{} {}:", is_dry_run ? "Would make" : "Made", counted(std::ssize(changes), "change")));
  for (const auto& change : changes) print_line("  " + change_line(change));
}

void apply(Invocation& call) {
  const Json reply = apply_folder(call);
  if (call.format == Format::csv) return print_list(call.format, reply.at("changes"), {"action", "kind", "name"});
  if (call.format != Format::table) return print_object(call.format, reply);
  show_changes(JsonObject(reply), call.arguments.has(dry_run));
  mention_plans(call, JsonObject(reply));
}

void run(Invocation& call) {
  PlanWatch watch(call);
  const Json applied = apply_folder(call);
  const JsonObject reply(applied);
  if (call.format == Format::table) show_changes(reply, false);
  for (const auto& id : reply.texts("plans")) watch.follow(id);
  for (const auto& publisher : reply.texts("publishers")) {
    if (watch.has_timed_out()) {
      print_note(publisher + " was not triggered, as time is up");
      continue;
    }
    const auto parts = split(publisher, "/");
    watch.follow_opened(call.server.send("POST", call.collection(parts.at(0)) / "functions" / parts.at(1) / "trigger"));
  }
  if (call.format == Format::csv) {
    print_list(call.format, watch.plans(), {"id", "function", "status", "warning_count"});
  } else if (call.format != Format::table) {
    print_object(call.format,
                 {{"changes", applied.at("changes")}, {"plans", watch.plans()}, {"warnings", applied.at("warnings")}});
  } else if (watch.plans().empty()) {
    print_line("The project has no enabled publisher to trigger");
  }
  watch.check();
}

}  // namespace

Group run_command() {
  constexpr auto summary = "Apply a project folder, trigger its publishers and follow the cascade";
  return {"run", summary, {{"", "DIR", summary, "run examples/sales", {keep_connections, flags::timeout}, run}}};
}

Group apply_command() {
  constexpr auto summary = "Make the server match a project folder, all or nothing";
  return {"apply",
          summary,
          {{"", "DIR", summary, "apply shop --dry-run", {dry_run, keep_connections, prune, flags::confirm}, apply}}};
}

}  // namespace tablecast::cli
