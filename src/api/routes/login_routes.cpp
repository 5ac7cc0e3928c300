#include <nlohmann/json.hpp>

#include "api/routes/access_routes.h"

namespace tablecast::api {
namespace {

constexpr std::chrono::hours browser_lifetime{12};  // LIMIT
constexpr std::chrono::days bearer_lifetime{30};    // LIMIT

Json identity_json(const access::Caller& caller) {
  return {{"user", caller.name}, {"roles", roles_json(caller.roles)}};
}

access::NewToken trade(access::Logins& logins, const JsonObject& body, const access::LoginTerms& terms) {
  const std::array given{body.has("user") || body.has("password"), body.has("token"), body.has("ticket")};
  if (std::ranges::count(given, true) != 1) fail(Code::invalid, "Give 'user' and 'password', or 'token', or 'ticket'");
  if (body.has("token")) return logins.with_token(body.text("token"), terms);
  if (body.has("ticket")) return logins.with_ticket(body.text("ticket"), terms);
  return logins.with_password(body.text("user"), body.text("password"), terms);
}

Response log_in(const Gate& gate, const Request& request) {
  // Another site's form could otherwise log a browser in as someone else.
  if (request.header("Sec-Fetch-Site").value_or("same-origin") != "same-origin") {
    fail(Code::forbidden, "A browser can log in only from this server's own pages");
  }
  const Json json = request.json({"user", "password", "token", "ticket", "bearer"});
  const JsonObject body(json);
  const bool is_bearer = body.flag("bearer");
  const access::LoginTerms terms{request.address, (is_bearer ? "Login from " : "Browser at ") + request.address,
                                 is_bearer ? std::chrono::seconds(bearer_lifetime) : browser_lifetime};
  const auto login = trade(gate.control().logins, body, terms);
  const auto caller = gate.control().keyring.find(login.secret);
  if (!caller) fail(Code::unauthenticated, "The login has already been revoked");
  Json reply = identity_json(*caller);
  reply["expires"] = login.token.expires.transform(format_timestamp);
  if (is_bearer) reply["token"] = login.secret;
  Response response(reply);
  if (!is_bearer) response.headers.emplace_back("Set-Cookie", gate.cookie(login.secret, terms.lifetime));
  return response;
}

// An API token is not a login, and others may be using it.
Response log_out(const Gate& gate, const Request& request) {
  request.json({});
  const auto& caller = *request.caller;
  if (caller.kind == access::TokenKind::login) gate.control().keyring.revoke(caller.user, caller.token);
  Response response(Json::object());
  response.headers.emplace_back("Set-Cookie", gate.cookie("", {}));
  return response;
}

}  // namespace

Json roles_json(const access::Roles& roles) {
  Json json = Json::object();
  for (const auto& [project, role] : roles) json[project] = access::role_names.name(role);
  return json;
}

void add_login_routes(Router& router, const Gate& gate) {
  router.add("POST /api/v1/login", Access::anyone, [&gate](const Request& request) { return log_in(gate, request); });
  router.add("POST /api/v1/logout", Access::user, [&gate](const Request& request) { return log_out(gate, request); });
  router.add("GET /api/v1/me", Access::user, [](const Request& request) { return identity_json(*request.caller); });
  router.add("POST /api/v1/login-tickets", Access::user, [&gate](const Request& request) {
    request.json({});
    return Json{{"ticket", gate.control().logins.issue_ticket(request.caller)}};
  });
}

}  // namespace tablecast::api
