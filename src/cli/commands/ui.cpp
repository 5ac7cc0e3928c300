// `ui`.
#include <cstdlib>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/encoding.h"
#include "base/environment.h"
#include "base/format.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"

namespace tablecast::cli {
namespace {

constexpr Flag no_browser{"--no-browser", "", "Only print the link"};

// Without a screen, xdg-open would start a text browser, which would be of no use.
void open_in_browser(const std::string& link) {
  std::string browser = variable("BROWSER").value_or("");
  if (browser.empty() && !variable("DISPLAY") && !variable("WAYLAND_DISPLAY")) return;
  if (browser.empty()) browser = "xdg-open";
  const auto nowhere = open_file("/dev/null", O_WRONLY);
  Command command{.program = "/usr/bin/env", .arguments = {"--", browser, link}, .output = nowhere.get()};
  command.environment = all_variables();
  start_detached(command);
}

std::string server_url(Client& server) {
  if (const auto& remote = server.remote()) return remote->url;
  return server.get(Route("/server")).at("url").get<std::string>();
}

void open_console(Invocation& call) {
  call.server.get(call.project());  // A mistyped project is better reported here than in the browser.
  const Json reply = call.server.send("POST", Route("/login-tickets"));
  // A browser sends no fragment, so the ticket stays out of the logs of any proxy.
  const auto link = formatted("{}/#/{}?ticket={}", server_url(call.server), percent_encode(call.project_name),
                              percent_encode(JsonObject(reply).text("ticket")));
  if (!call.arguments.has(no_browser)) open_in_browser(link);
  print_outcome(call.format, {{"url", link}},
                formatted("The console is at this link, which logs you in once:\n{}", link));
}

}  // namespace

Group ui_command() {
  constexpr auto summary = "Open the web console";
  return {"ui", summary, {{"", "", summary, "ui --proj shop", {no_browser}, open_console}}};
}

}  // namespace tablecast::cli
