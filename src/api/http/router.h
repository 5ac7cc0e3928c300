// HTTP requests and replies, and the router that finds a request's handler and checks its caller's access. They depend
// on no HTTP library.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "access/caller.h"
#include "base/error.h"
#include "base/json.h"

namespace tablecast::api {

class Gate;
class Traffic;
using access::Access;
using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;  // Still percent-encoded, so that a segment may hold a slash.
  std::multimap<std::string, std::string, std::less<>> query;
  Headers headers;
  std::string body;
  std::map<std::string, std::string, std::less<>> segments;  // What the route's {names} matched, decoded.
  // Whether the client has gone, or has lost its access. Valid until the response has been sent.
  std::function<bool()> is_abandoned;
  std::string address;                           // The client's.
  bool is_local = false;                         // It came through the Unix socket.
  std::shared_ptr<const access::Caller> caller;  // Null on a route that is open to anyone.

  const std::string& segment(std::string_view name) const { return segments.find(name)->second; }
  // The route's {project}, or access::every_project if it has none.
  std::string_view project() const;
  // Without a token that was given in the place of its id.
  std::string logged_path() const;
  // `name` is in any case. A header that was sent several times gives its values, joined by commas.
  std::optional<std::string> header(std::string_view name) const;
  // An empty one counts as absent.
  std::optional<std::string> parameter(std::string_view name) const;
  // Throws `invalid` unless it is a whole number, 0 or more.
  std::optional<std::int64_t> count(std::string_view name) const;
  // "true" or "false"; false if absent.
  bool flag(std::string_view name) const;
  // The body: an object with only these fields. An empty body is an empty object.
  Json json(std::initializer_list<std::string_view> fields) const;
  // A body of users' data, under JsonRules::strict().
  Json strict_json() const;
};

struct Response {
  Response(const Json& json);  // Implicit, as most handlers return JSON.
  Response(int status, const Json& json);
  explicit Response(const Error& error);
  Response(std::string type, std::string start, std::function<std::optional<std::string>()> rest);

  int status = 200;
  std::string content_type = "application/json";
  Headers headers;
  std::string body;
  std::function<std::optional<std::string>()> more;  // If set, gives the pieces that follow `body`.
  std::string audit_detail;                          // What the audit log should say besides the route. No secret.
  std::optional<std::string> audit_project;          // If the request renamed it.
};

// Request::count, for a field of a body.
std::optional<std::int64_t> count_field(const JsonObject& fields, std::string_view name);

// The exception being handled. If it is the server's own fault, it is logged.
Error request_error(const Request& request);

class Router {
 public:
  using Handler = std::function<Response(const Request&)>;

  struct Route {
    std::string method;
    std::vector<std::string> path;
    std::vector<std::string> parameters;
    Access access;
    Handler handler;
  };

  // The most that is read of a body before its sender is known.
  static constexpr std::size_t anonymous_body_bytes = 16'384;  // LIMIT

  // While `is_paused`, each reply says so in a header.
  Router(const Gate& gate, Traffic& traffic, std::function<bool()> is_paused)
      : gate_(gate), traffic_(traffic), is_paused_(std::move(is_paused)) {}

  // `route` is a method, a path and any query parameters: "GET /api/v1/projects/{project}/plans?limit".
  // The first route that matches is taken. Its handler runs only for a caller with `access`, and a reply that waits
  // or streams ends when the caller loses it.
  void add(std::string_view route, Access access, Handler handler);
  const std::vector<Route>& routes() const { return routes_; }
  const Traffic& traffic() const { return traffic_; }

  // These two never throw. The first gives the refusal, if any, of a request whose large body is yet to be read.
  std::optional<Response> screen(Request request) const;
  Response handle(Request request) const;

 private:
  const Route& admit(Request& request) const;
  Response answer(const Route& route, Request& request) const;

  const Gate& gate_;
  Traffic& traffic_;
  std::function<bool()> is_paused_;
  std::vector<Route> routes_;
};

}  // namespace tablecast::api
