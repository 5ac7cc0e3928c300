#include "cli/invocation.h"

#include <algorithm>
#include <cstdlib>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/exit.h"
#include "cli/terminal.h"

namespace tablecast::cli {
namespace {

constexpr std::string_view default_project = "default";
constexpr std::string_view confirmation = "delete";

std::string server_url(std::string url) {
  constexpr std::string_view scheme = "http://";
  if (to_lower(url).starts_with("https://")) fail_usage("--server does not support https. Use http, through a tunnel");
  if (url.ends_with('/')) url.pop_back();
  // Not quoted, as it may hold a password.
  if (!url.starts_with(scheme) || url.find_first_of("/@?# ", scheme.size()) != std::string::npos) {
    fail_usage("--server takes an address such as http://127.0.0.1:2457");
  }
  return url;
}

std::optional<TcpServer> remote_server(const Arguments& arguments) {
  const auto url = arguments.find(flags::server);
  if (!url) {
    if (arguments.has(flags::token)) fail_usage("--token goes with --server. The local server needs none");
    return std::nullopt;
  }
  const char* inherited = std::getenv("TABLECAST_TOKEN");
  const std::string token(trim(arguments.find(flags::token).value_or(inherited == nullptr ? "" : inherited)));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(Code::unauthenticated, "The token holds a space or another character that no token has");
  }
  return TcpServer{server_url(*url), token};
}

}  // namespace

Invocation::Invocation(Arguments given)
    : arguments(std::move(given)),
      format(parse_format(arguments.find(flags::output).value_or("table"))),
      project_name(arguments.find(flags::project).value_or(std::string(default_project))),
      server(remote_server(arguments)) {
  if (const auto word = arguments.find(flags::confirm); word && word != confirmation) {
    fail_usage("--confirm takes the word '{}', not '{}'", confirmation, *word);
  }
}

Route Invocation::member(std::string_view kind, const Target& target) const {
  if (!target.collection || !target.name) fail_usage("Name the {} as COLLECTION/NAME, or with --coll and --name", kind);
  if (target.version) fail_usage("This command takes no version: leave out '@{}'", *target.version);
  return collection(*target.collection) / formatted("{}s", kind) / *target.name;
}

std::string Invocation::command(std::string_view words) const {
  auto text = formatted("tablecast {}", words);
  if (project_name != default_project) text += " --proj " + shell_quoted(project_name);
  if (const auto url = arguments.find(flags::server)) text += " --server " + shell_quoted(*url);
  return text;
}

void Invocation::confirm_deleting(std::string_view what) const {
  if (arguments.has(flags::confirm)) return;
  const auto answer = ask(formatted("This deletes {} for good. Type '{}' to go on: ", what, confirmation));
  if (!answer) fail_usage("This would delete {} for good. To go on, add --confirm {}", what, confirmation);
  if (answer != confirmation) fail(Code::canceled, "Nothing was deleted");
}

void Invocation::delete_confirmed(const Route& route, std::string_view what) {
  confirm_deleting(what);
  server.send("DELETE", route);
  print_outcome(format, {{"deleted", true}}, formatted("Deleted {}", what));
}

}  // namespace tablecast::cli
