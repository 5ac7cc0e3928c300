// Requests, replies and routes, free of any HTTP library.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace tablecast::api {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;  // Still percent-encoded, so that a segment may hold a slash.
  std::multimap<std::string, std::string, std::less<>> query;
  Headers headers;
  std::string body;
  std::map<std::string, std::string, std::less<>> segments;  // What the route's {names} matched, decoded.
  std::function<bool()> is_abandoned;  // Whether the client has gone. Valid until the response has been sent.

  const std::string& segment(std::string_view name) const { return segments.find(name)->second; }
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
};

// The exception being handled. If it is the server's own fault, it is logged.
Error request_error(const Request& request);

class Router {
 public:
  using Handler = std::function<Response(const Request&)>;

  // `route` is a method, a path and any query parameters: "GET /api/v1/projects/{project}/plans?limit".
  // The first route that matches is taken.
  void add(std::string_view route, Handler handler);

  // Never throws.
  Response handle(Request request) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> path;
    std::vector<std::string> parameters;
    Handler handler;
  };

  std::vector<Route> routes_;
};

}  // namespace tablecast::api
