#include <nlohmann/json.hpp>

#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

std::string name_of(const Invocation& call) {
  return call.arguments.get_operand("the project's name", {flags::name, flags::project});
}

void create(Invocation& call) {
  const auto name = name_of(call);
  const Json request{{"name", name}, {"description", call.arguments.find(flags::description).value_or("")}};
  print_outcome(call.format, call.server.send("POST", Route("/projects"), request), "Created project " + name);
}

void update(Invocation& call) {
  const auto name = name_of(call);
  Json request;
  if (const auto new_name = call.arguments.find(flags::new_name)) request["name"] = *new_name;
  if (const auto description = call.arguments.find(flags::description)) request["description"] = *description;
  if (request.empty()) fail_usage("Say what to change, with --new-name or --description");
  print_outcome(call.format, call.server.send("PATCH", Route("/projects") / name, request), "Updated project " + name);
}

void erase(Invocation& call) {
  const auto name = name_of(call);
  call.delete_confirmed(Route("/projects") / name, "project " + name);
}

void get(Invocation& call) { print_object(call.format, call.server.get(Route("/projects") / name_of(call))); }

void list(Invocation& call) {
  print_list(call.format, call.server.get(Route("/projects")), {"name", "created", "description"});
}

}  // namespace

Group project_commands() {
  using namespace flags;
  return {"project",
          "Manage projects, which keep sets of collections apart",
          {
              {"create", "NAME", "Create a project", "project create finance", {name, description}, create},
              {"update",
               "NAME",
               "Rename or describe a project",
               "project update finance --new-name books",
               {name, new_name, description},
               update},
              {"delete",
               "NAME",
               "Delete a project and all that it holds",
               "project delete finance --confirm delete",
               {name, confirm},
               erase},
              {"get", "NAME", "Show a project", "project get finance", {name}, get},
              {"list", "", "List the projects", "project list", {}, list},
          }};
}

}  // namespace tablecast::cli
