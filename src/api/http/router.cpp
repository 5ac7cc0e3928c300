#include "api/http/router.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/http/gate.h"
#include "api/http/traffic.h"
#include "base/encoding.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::api {
namespace {

std::vector<std::string> pieces(std::string_view text, std::string_view separator) {
  const auto views = split(text, separator);
  return {views.begin(), views.end()};
}

bool matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path) {
  return std::ranges::equal(pattern, path, [](const std::string& wanted, const std::string& given) {
    return wanted.starts_with('{') ? !given.empty() : wanted == given;
  });
}

void check_parameters(const Request& request, const std::vector<std::string>& allowed) {
  for (const auto& [name, value] : request.query) {
    if (!std::ranges::contains(allowed, name)) {
      fail(Code::invalid, "The parameter '{}' is not supported{}", name, suggestion(name, allowed));
    }
    if (request.query.count(name) > 1) fail(Code::invalid, "The parameter '{}' is given more than once", name);
    if (!is_utf8(value)) fail(Code::invalid, "The parameter '{}' is not UTF-8", name);
    // Taken for absent, it would give the newest rows as those of some other time.
    const bool picks_rows = name == "at" || name == "version" || name == "from" || name == "to";
    if (picks_rows && value.empty())
      fail(Code::invalid, "The parameter '{}' is empty. Give a value, or leave it out", name);
  }
}

Response refusal(const Request& request) {
  try {
    throw;
  } catch (const access::TooManyAttempts& error) {
    Response response(error);
    response.status = 429;
    response.headers.emplace_back("Retry-After", std::to_string(error.wait.count()));
    return response;
  } catch (const std::exception&) {
    const Error error = request_error(request);
    Response response(error);
    if (error.code() == Code::unauthenticated) response.headers.emplace_back("WWW-Authenticate", "Bearer");
    if (error.code() == Code::forbidden) response.audit_detail = error.what();
    return response;
  }
}

bool throws(const std::function<void()>& check) {
  try {
    check();
    return false;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

std::string_view Request::project() const {
  const auto found = segments.find("project");
  return found == segments.end() ? access::every_project : std::string_view(found->second);
}

std::string Request::logged_path() const {
  constexpr std::string_view before_id = "/tokens/";
  const auto at = path.rfind(before_id);
  if (at == std::string::npos || !path.starts_with("/api/v1/users/")) return path;
  return is_random_id(path.substr(at + before_id.size())) ? path : path.substr(0, at + before_id.size()) + "{id}";
}

std::optional<std::string> Request::header(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [sent, value] : headers) {
    if (sent.size() == name.size() && to_lower(sent) == to_lower(name)) values.push_back(value);
  }
  return values.empty() ? std::nullopt : std::optional(join(values, ", "));
}

std::optional<std::string> Request::parameter(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() || found->second.empty() ? std::nullopt : std::optional(found->second);
}

std::optional<std::int64_t> Request::count(std::string_view name) const {
  const auto text = parameter(name);
  if (!text) return std::nullopt;
  const auto number = parse_integer(*text);
  if (!number || *number < 0) fail(Code::invalid, "'{}' must be a whole number, 0 or more, not '{}'", name, *text);
  return number;
}

bool Request::flag(std::string_view name) const {
  const auto text = parameter(name).value_or("false");
  if (text != "true" && text != "false") fail(Code::invalid, "'{}' must be true or false, not '{}'", name, text);
  return text == "true";
}

Json Request::json(std::initializer_list<std::string_view> fields) const {
  Json object = body.empty() || body == "null" ? Json::object() : parse_json(body);
  JsonObject(object).allow_only(fields);
  return object;
}

Json Request::strict_json() const {
  if (body.empty()) fail(Code::invalid, "The body is empty, and must be JSON");
  return parse_json(body, JsonRules::strict());
}

Response::Response(const Json& json) : body(to_text(json)) {}

Response::Response(int status, const Json& json) : status(status), body(to_text(json)) {}

Response::Response(const Error& error)
    : status(http_status(error.code())),
      body(to_text({{"code", to_string(error.code())}, {"message", error.what()}})) {}

Response::Response(std::string type, std::string start, std::function<std::optional<std::string>()> rest)
    : content_type(std::move(type)), body(std::move(start)), more(std::move(rest)) {}

std::optional<std::int64_t> count_field(const JsonObject& fields, std::string_view name) {
  const auto count = fields.optional_integer(name);
  if (count && *count < 0) fail(Code::invalid, "'{}' must be 0 or more", name);
  return count;
}

Error request_error(const Request& request) {
  Error error = current_error();
  if (error.code() == Code::internal)
    log_error(formatted("{} {}: {}", request.method, request.logged_path(), error.what()));
  return error;
}

void Router::add(std::string_view route, Access access, Handler handler) {
  const auto method_and_target = split(route, " ");
  const auto path_and_query = split(method_and_target.at(1), "?");
  routes_.push_back({std::string(method_and_target[0]), pieces(path_and_query[0], "/"),
                     path_and_query.size() > 1 ? pieces(path_and_query[1], "&") : std::vector<std::string>{}, access,
                     std::move(handler)});
}

// Fills in the request's segments and caller.
const Router::Route& Router::admit(Request& request) const {
  std::vector<std::string> path;
  for (const auto piece : split(request.path, "/")) path.push_back(percent_decode(piece));
  const auto route = std::ranges::find_if(
      routes_, [&](const Route& each) { return each.method == request.method && matches(each.path, path); });
  if (route == routes_.end() || route->access != Access::anyone) request.caller = gate_.identify(request);
  if (!std::ranges::all_of(path, is_utf8)) fail(Code::invalid, "The path is not UTF-8");
  if (route == routes_.end()) fail(Code::not_found, "There is no route {} {}", request.method, request.path);
  for (std::size_t i = 0; i < path.size(); ++i) {
    const std::string& name = route->path[i];
    if (name.starts_with('{')) request.segments.emplace(name.substr(1, name.size() - 2), std::move(path[i]));
  }
  if (request.caller) request.caller->require(route->access, request.project());
  return *route;
}

Response Router::answer(const Route& route, Request& request) const {
  check_parameters(request, route.parameters);
  if (route.method == "DELETE" && route.path.at(1) == "api") request.json({});
  if (!request.caller || request.caller->may(Access::owner)) return route.handler(request);
  const std::function<void()> confirm = [&gate = gate_, caller = request.caller, access = route.access,
                                         project = std::string(request.project())] {
    gate.confirm(*caller, access, project);
  };
  request.is_abandoned = [confirm, has_gone = std::move(request.is_abandoned)] {
    return has_gone() || throws(confirm);
  };
  Response response = route.handler(request);
  if (request.method == "GET") confirm();  // It may have waited.
  if (response.more) {
    response.more = [confirm, more = std::move(response.more)] {
      auto piece = more();
      confirm();
      return piece;
    };
  }
  return response;
}

std::optional<Response> Router::screen(Request request) const {
  try {
    if (admit(request).access != Access::anyone) return std::nullopt;
    fail(Code::too_large, "A request that needs no login may hold {} bytes", anonymous_body_bytes);
  } catch (const std::exception&) {
    Response response = refusal(request);
    gate_.record(request, Access::member, response);
    return response;
  }
}

Response Router::handle(Request request) const {
  Access access = Access::member;  // So a request that reaches no handler is recorded only if it is forbidden.
  auto in_flight = std::make_shared<Traffic::InFlight>(traffic_);
  const Route* matched = nullptr;
  Response response = [&] {
    try {
      const Route& route = admit(request);
      matched = &route;
      traffic_.admit(route);
      access = route.access;
      return answer(route, request);
    } catch (const std::exception&) {
      return refusal(request);
    }
  }();
  if (is_paused_()) response.headers.emplace_back("Tablecast-Paused", "true");
  gate_.record(request, access, response);
  traffic_.record(std::move(in_flight), matched, request, response);
  return response;
}

}  // namespace tablecast::api
