#include "cli/client/remote_server.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/client/local_server.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

Path login_file() { return local_home().root / "login.json"; }

std::string server_url(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  // Not quoted, as it may hold a password.
  if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
      url.find_first_of("/@?# ", url.find("//") + 2) != std::string::npos) {
    fail_usage("--server takes an address such as https://tablecast.example.com:2457");
  }
  return url;
}

}  // namespace

std::optional<TcpServer> remote_server(const Arguments& arguments) {
  auto server = saved_login();
  auto token = arguments.find(flags::token);
  auto authority = arguments.find(flags::authority);
  if (const auto url = arguments.find(flags::server).transform(server_url)) {
    if (!server || server->url != *url) server = TcpServer{*url};
    if (!token) token = variable("TABLECAST_TOKEN");
  }
  if (!server && token) fail_usage("--token goes with --server. The local server needs none");
  if (authority && !(server && server->url.starts_with("https:"))) fail_usage("--ca goes with an https --server");
  if (!server) return std::nullopt;
  if (!authority && server->authority.empty()) authority = variable("TABLECAST_CA");
  if (authority) server->authority = std::filesystem::absolute(*authority);
  if (token) server->token = trim(*token);
  if (!std::ranges::all_of(server->token, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(Code::unauthenticated, "The token holds a space or another character that no token has");
  }
  return server;
}

std::optional<TcpServer> saved_login() {
  std::error_code unreachable;
  if ((!variable("TABLECAST_HOME") && !variable("HOME")) || !exists(login_file(), unreachable)) return std::nullopt;
  const auto text = read_file(login_file());
  try {
    const Json json = parse_json(text);
    const JsonObject login(json);
    return TcpServer{login.text("server"), login.text("token"), login.text("ca")};
  } catch (const Error&) {
    fail(Code::invalid, "{} is damaged. Delete it, and log in again", login_file().string());
  }
}

void save_login(const TcpServer& server) {
  create_home(local_home());
  const Json login{{"server", server.url}, {"token", server.token}, {"ca", server.authority.string()}};
  replace_file(login_file(), to_text(login) + "\n", 0600);
}

void forget_login() { std::filesystem::remove(login_file()); }

}  // namespace tablecast::cli
