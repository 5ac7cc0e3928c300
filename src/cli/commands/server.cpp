#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/client/local_server.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

constexpr Flag port{"--port", "N", "The port to listen on; 0 picks a free one"};

std::vector<std::string> server_options(Invocation& call) {
  stay_local_unless_told(call);
  if (call.server.is_remote()) fail_usage("Only the local server can be started: leave out --server");
  const auto number = call.arguments.count(port);
  if (!number) return {};
  if (*number > UINT16_MAX) fail_usage("--port goes up to {}", UINT16_MAX);
  return {"--port", std::to_string(*number)};
}

void start(Invocation& call) {
  start_local_server(local_home(), server_options(call));
  const Json status = call.server.get(Route("/server"));
  const auto url = JsonObject(status).text("url");
  if (const auto wanted = call.arguments.count(port); wanted > 0 && !url.ends_with(formatted(":{}", *wanted))) {
    fail(Code::conflict, "The server is running at {}, not on port {}. Stop it first: tablecast server stop", url,
         *wanted);
  }
  print_outcome(call.format, status, formatted("The server is running at {}", url));
}

void stop(Invocation& call) {
  stay_local_unless_told(call);
  if (call.server.is_remote()) {
    call.server.send("POST", Route("/server/stop"));
    return print_outcome(call.format, {{"stopped", true}}, "The server is stopping");
  }
  const bool stopped = stop_local_server(local_home());
  print_outcome(call.format, {{"stopped", stopped}}, stopped ? "The server has stopped" : "No server is running");
}

void status(Invocation& call) {
  stay_local_unless_told(call);
  const auto reply = call.server.is_remote() ? std::make_optional<Json>(call.server.get(Route("/server")))
                                             : call.server.get_if_running(Route("/server"));
  if (!reply) {
    fail(Code::unavailable, "No server is running in {}. To start it: tablecast server start",
         local_home().root.string());
  }
  print_object(call.format, *reply);
}

void run(Invocation& call) { become_local_server(local_home(), server_options(call)); }

void resume(Invocation& call) {
  stay_local_unless_told(call);
  const Json reply = call.server.send("POST", Route("/server/resume"));
  print_outcome(call.format, reply,
                reply.at("resumed") == true ? "The server has resumed" : "The server was not paused");
}

void gc(Invocation& call) {
  const Json reply = call.server.send("POST", Route("/server/gc"));
  print_outcome(call.format, reply,
                formatted("Removed {}, {} and {}, which frees {}", counted(reply.at("versions"), "version"),
                          counted(reply.at("files"), "file"), counted(reply.at("environments"), "environment"),
                          counted(reply.at("bytes"), "byte")));
}

}  // namespace

// A saved login is not enough, or `server stop` on a laptop would stop the team's server.
void stay_local_unless_told(Invocation& call) {
  if (!call.arguments.has(flags::server)) call.server = Client(std::nullopt);
}

Group server_commands() {
  Group group{
      "server",
      "Start, stop, inspect and back up the server",
      {
          {"start", "", "Start the server in the background", "server start --port 2457", {port}, start},
          {"stop", "", "Stop the server. Unfinished plans go on at its next start", "server stop", {}, stop},
          {"status", "", "Show the running server's address and process", "server status -o json", {}, status},
          {"run", "", "Run the server in the foreground", "server run --port 2457", {port}, run},
          {"resume",
           "",
           "Let a restored or copied server reach its sources and destinations",
           "server resume",
           {},
           resume},
          {"gc", "", "Free the space of deleted tables, and of versions past their retention", "server gc", {}, gc},
      }};
  group.actions.append_range(backup_actions());
  group.actions.append_range(store_actions());
  return group;
}

}  // namespace tablecast::cli
