// The routes of docs/access.md: logins, users, their roles and tokens, and the audit log.
#include <nlohmann/json.hpp>

#include "api/routes/routes.h"

namespace tablecast::api {
namespace {

using access::Control;

Json roles_json(const access::Roles& roles) {
  Json json = Json::object();
  for (const auto& [project, role] : roles) json[project] = access::role_names.name(role);
  return json;
}

Json user_json(const access::User& user) {
  return {{"name", user.name},
          {"roles", roles_json(user.roles)},
          {"has_password", user.has_password},
          {"created", format_timestamp(user.created)}};
}

Json token_json(const access::Token& token) {
  return {{"id", token.id.text},
          {"kind", access::token_kinds.name(token.kind)},
          {"description", token.description},
          {"created", format_timestamp(token.created)},
          {"expires", token.expires.transform(format_timestamp)}};
}

// The route's {user}, who must be the caller unless that is an admin of the server.
const std::string& own_or_administered(const Request& request) {
  const auto& name = request.segment("user");
  if (name != request.caller->name) {
    request.caller->require(Access::administer, access::every_project, "Acting for another user");
  }
  return name;
}

Response list_users(Control& control, const Request& /*request*/) {
  Json list = Json::array();
  for (const auto& user : control.users.all()) list.push_back(user_json(user));
  return list;
}

Response create_user(Control& control, const Request& request) {
  const Json json = request.json({"name", "password", "roles"});
  const JsonObject body(json);
  access::Roles roles;
  if (const auto given = body.optional_object("roles")) {
    for (const auto& project : given->names()) roles[project] = access::role_names.parse(given->text(project));
  }
  const auto name = body.text("name");
  control.users.create(name, body.optional_text("password"), roles);
  return noted(user_json(control.users.get(name)), {formatted("{} {}", name, to_text(roles_json(roles)))});
}

Response get_user(Control& control, const Request& request) {
  return user_json(control.users.get(own_or_administered(request)));
}

Response delete_user(Control& control, const Request& request) {
  control.users.remove(request.segment("user"));
  return Json::object();
}

Response set_password(Control& control, const Request& request) {
  const auto& name = own_or_administered(request);
  const Json json = request.json({"password", "current_password"});
  const JsonObject body(json);
  // Or whoever found a token or an open browser could take the account.
  if (body.has("current_password") || !request.caller->may(Access::administer)) {
    control.logins.check_password(name, body.text("current_password"), request.address);
  }
  control.users.set_password(name, body.text("password"), request.caller->origin);
  return Json::object();
}

Response list_roles(Control& control, const Request& request) {
  Json list = Json::array();
  for (const auto& user : control.users.all()) {
    for (const auto& [project, role] : user.roles) {
      if (project != request.project() && project != access::every_project) continue;
      list.push_back({{"user", user.name}, {"project", project}, {"role", access::role_names.name(role)}});
    }
  }
  return list;
}

Response grant_role(Control& control, const Request& request) {
  const auto role = JsonObject(request.json({"role"})).text("role");
  control.users.set_role(request.segment("user"), std::string(request.project()), access::role_names.parse(role));
  return noted({{"user", request.segment("user")}, {"project", request.project()}, {"role", role}}, {role});
}

Response revoke_role(Control& control, const Request& request) {
  control.users.set_role(request.segment("user"), std::string(request.project()), std::nullopt);
  return Json::object();
}

Response list_tokens(Control& control, const Request& request) {
  Json list = Json::array();
  for (const auto& token : control.keyring.tokens(control.users.get(own_or_administered(request)).key)) {
    list.push_back(token_json(token));
  }
  return list;
}

Timestamp expiry(const std::string& lifetime) {
  const auto duration = parse_duration(lifetime);
  if (!duration) fail(Code::invalid, "'{}' is not a lifetime. Write it as 12h or 90d", lifetime);
  return now() + *duration;
}

Response create_token(Control& control, const Request& request) {
  const auto& name = own_or_administered(request);
  // Or a leaked token could outlive its revocation.
  if (!request.caller->gave_password && !request.caller->may(Access::administer)) {
    fail(Code::forbidden, "An API token cannot make another. Log in with a password, or ask an admin");
  }
  const Json json = request.json({"description", "lifetime"});
  const JsonObject body(json);
  const auto made = control.users.create_token(name, body.optional_text("description").value_or(""),
                                               body.optional_text("lifetime").transform(expiry));
  Json reply = token_json(made.token);
  reply["token"] = made.secret;
  return noted(reply, {made.token.id.text});
}

Response revoke_token(Control& control, const Request& request) {
  control.keyring.revoke(control.users.get(own_or_administered(request)).key, {request.segment("id")});
  return Json::object();
}

Response read_audit(const Control& control, const Request& request, std::optional<ProjectKey> project) {
  const auto if_any = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json list = Json::array();
  for (const auto& entry :
       control.audit.read({project, request.parameter("user"), request.count("before"), request.count("limit")})) {
    list.push_back({{"seq", entry.seq},
                    {"time", format_timestamp(entry.time)},
                    {"user", if_any(entry.user)},
                    {"token", if_any(entry.token.text)},
                    {"address", entry.address},
                    {"action", entry.action},
                    {"project", if_any(entry.project)},
                    {"status", entry.status},
                    {"detail", if_any(entry.detail)}});
  }
  return list;
}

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

void add_user_routes(Router& router, const engine::TopologySource& topologies, Control& control) {
  const auto add = [&](std::string_view route, Access access, Response (*handler)(Control&, const Request&)) {
    router.add(route, access, [&control, handler](const Request& request) { return handler(control, request); });
  };
  add("GET /api/v1/users", Access::administer, list_users);
  add("POST /api/v1/users", Access::administer, create_user);
  add("GET /api/v1/users/{user}", Access::user, get_user);
  add("DELETE /api/v1/users/{user}", Access::administer, delete_user);
  add("PUT /api/v1/users/{user}/password", Access::user, set_password);
  add("GET /api/v1/users/{user}/tokens", Access::user, list_tokens);
  add("POST /api/v1/users/{user}/tokens", Access::user, create_token);
  add("DELETE /api/v1/users/{user}/tokens/{id}", Access::user, revoke_token);
  add("PUT /api/v1/roles/{user}", Access::administer, grant_role);
  add("DELETE /api/v1/roles/{user}", Access::administer, revoke_role);
  add("PUT /api/v1/projects/{project}/roles/{user}", Access::administer, grant_role);
  add("DELETE /api/v1/projects/{project}/roles/{user}", Access::administer, revoke_role);
  add_project_route(router, topologies, "GET /roles", Access::administer,
                    [&control](const Scope& scope) { return list_roles(control, scope.request); });
  router.add("GET /api/v1/audit?user&before&limit", Access::administer,
             [&control](const Request& request) { return read_audit(control, request, std::nullopt); });
  add_project_route(router, topologies, "GET /audit?user&before&limit", Access::administer,
                    [&control](const Scope& scope) { return read_audit(control, scope.request, scope.project); });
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
