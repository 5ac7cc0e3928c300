// Calls the routes of docs/http-api.md. A refusal is thrown as the Error that the server made of it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "cli/client/http.h"

namespace tablecast::cli {

// A path below /api/v1, with its query.
class Route {
 public:
  explicit Route(std::string path) : path_(std::move(path)) {}

  Route operator/(std::string_view name) const;  // Refuses what would not stay one segment.
  Route with(std::string_view parameter, const std::optional<std::string>& value) const;
  std::string target() const { return "/api/v1" + path_ + query_; }

 private:
  std::string path_;
  std::string query_;
};

class Client {
 public:
  // With no `remote`, the first call starts the local server if need be. Later calls never do, or a command that is
  // waiting for a plan would undo a `server stop`.
  explicit Client(std::optional<TcpServer> remote) : remote_(std::move(remote)) {}

  bool is_remote() const { return remote_.has_value(); }
  const std::optional<TcpServer>& remote() const { return remote_; }

  Json get(const Route& route);
  Json send(std::string_view method, const Route& route);
  Json send(std::string_view method, const Route& route, const Json& body);
  // A GET, or a POST if there is `json` to send.
  void stream(const Route& route, const ByteSink& sink, const std::string& json = "");
  // Never starts a server, and gives nothing if none listens.
  std::optional<Json> get_if_running(const Route& route);

 private:
  Endpoint endpoint() const;
  std::string call(const HttpRequest& request);
  std::string take(HttpReply reply);

  std::optional<TcpServer> remote_;
  bool may_start_ = true;
  bool has_told_of_pause_ = false;
};

}  // namespace tablecast::cli
