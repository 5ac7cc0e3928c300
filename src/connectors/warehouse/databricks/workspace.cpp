#include "connectors/warehouse/databricks/workspace.h"

#include <nlohmann/json.hpp>

#include "base/characters.h"
#include "base/encoding.h"
#include "base/text.h"
#include "net/http/rest_client.h"

namespace tablecast::connect::databricks {
namespace {

using db::TablePath;

// People copy it from a browser, with a path and a query, or from the warehouse's details, with no scheme.
std::string workspace_url(std::string host) {
  if (!host.contains("://")) host = "https://" + host;
  net::check_url("host_url", host);
  return host.substr(0, host.find_first_of("/?#", host.find("://") + 3));
}

// The value of the first of `names` that the address has as a parameter.
std::string parameter_of(std::string_view host, std::initializer_list<std::string_view> names) {
  const auto parts = split(split(host, "#").front(), "?");
  for (const auto name : names) {
    for (const auto parameter : split(parts.size() > 1 ? parts[1] : "", "&")) {
      if (!parameter.starts_with(formatted("{}=", name))) continue;
      auto value = percent_decode(parameter.substr(name.size() + 1));
      if (is_made_of(value, "-_.:")) return value;
      fail(Code::invalid, "'host_url': the parameter '{}' must be an id, as in ?o=1234567890", name);
    }
  }
  return "";
}

// Databricks is moving from the second header, which takes only a number, to the first.
net::Headers routing_of(const std::string& host) {
  const auto workspace = parameter_of(host, {"w", "o", "workspace_id"});
  if (workspace.empty()) return {};
  net::Headers headers{{"x-databricks-workspace-id", workspace}};
  if (parse_integer(workspace)) headers["x-databricks-org-id"] = workspace;
  return headers;
}

void check_login(const Connection& connection) {
  const bool has_id = connection.find("credentials.client_id").has_value();
  const bool has_secret = connection.find("credentials.client_secret").has_value();
  if (has_id == has_secret && has_id != connection.find("token").has_value()) return;
  fail(Code::invalid, "Give either 'token', or both 'credentials.client_id' and 'credentials.client_secret'");
}

net::BearerToken new_token(const Connection& connection, const Settings& settings, const std::stop_token& stop) {
  if (const auto token = connection.find("token")) return {*token};
  const auto client = connection.get("credentials.client_id") + ":" + connection.get("credentials.client_secret");
  auto headers = settings.routing;
  headers["authorization"] = "Basic " + to_base64(client);
  return net::request_oauth_token("Databricks", settings.token_url, "grant_type=client_credentials&scope=all-apis",
                                  headers, stop);
}

}  // namespace

std::vector<ConnectionField> Settings::fields() {
  using enum ConnectionField::Kind;
  return {
      {"host_url", text, true, "https://dbc-a1b2c3d4-e5f6.cloud.databricks.com", "The workspace's address."},
      {"token", secret, false, "$secret:DATABRICKS_TOKEN", "A personal access token. Or give 'credentials'.", true},
      {"credentials.client_id", text, false, "$env:DATABRICKS_CLIENT_ID", "A service principal's OAuth client."},
      {"credentials.client_secret", secret, false, "$secret:DATABRICKS_CLIENT_SECRET", "Its secret."},
      {"warehouse_id", text, true, "1234567890abcdef", "The SQL warehouse that runs the statements."},
      {"catalog", text, true, "main", "A catalog in Unity Catalog."},
      {"schema", text, true, "sales", "Holds the ledger, and tables that name no other."},
      {"volume", text, true, "staging", "Where files are staged: a volume of the schema, or catalog.schema.volume."},
      {"endpoint", text, false, "https://proxy.example.com", "Another address to send all requests to."},
  };
}

Settings::Settings(const Connection& connection)
    : url(workspace_url(connection.get("host_url"))),
      routing(routing_of(connection.get("host_url"))),
      warehouse_id(connection.get("warehouse_id")),
      catalog(to_lower(connection.get("catalog"))),
      schema(to_lower(connection.get("schema"))),
      volume(at_place("'volume'", [&] { return resolve(TablePath::parse(connection.get("volume"))); })) {
  check_login(connection);
  // A path to read from is a pattern.
  if (volume.shown().find_first_of("*?[]{}\\") != std::string::npos) {
    fail(Code::invalid, "'volume': '{}' cannot hold a wildcard, a bracket or a backslash", volume.shown());
  }
  if (const auto endpoint = connection.find("endpoint")) {
    net::check_url("endpoint", url = *endpoint);
    while (url.ends_with('/')) url.pop_back();
  }
  // On a shared host the account gives tokens, not the workspace.
  const auto account = parameter_of(connection.get("host_url"), {"a", "account_id"});
  token_url = formatted("{}/oidc{}/v1/token", url, account.empty() ? "" : "/accounts/" + account);
}

TablePath Settings::resolve(TablePath path) const {
  if (path.catalog.empty()) path.catalog = catalog;
  if (path.schema.empty()) path.schema = schema;
  for (auto* part : {&path.catalog, &path.schema, &path.name}) {
    *part = to_lower(*part);
    if (part->empty() || part->find_first_of(". /\r\n") != std::string::npos) {
      fail(Code::invalid, "'{}': a name in Unity Catalog cannot be empty, or hold a dot, a space or a slash", *part);
    }
  }
  return path;
}

Workspace::Workspace(const Session& session)
    : stop_(session.stop),
      settings_(session.connection),
      rest_({.name = "Databricks",
             .headers = settings_.routing,
             .new_token = [&connection = session.connection, settings = settings_](const std::stop_token& stop) {
               return new_token(connection, settings, stop);
             }}) {}

net::HttpReply Workspace::send(net::HttpRequest request, const net::Resend& resend) {
  request.url.insert(0, settings_.url);
  return rest_.send(request, stop_, resend);
}

void Workspace::send_and_forget(net::HttpRequest request) const {
  request.url.insert(0, settings_.url);
  rest_.send_and_forget(std::move(request));
}

void Workspace::check(const net::HttpReply& reply) const {
  if (reply.is_success()) return;
  const Json json = rest_.json_of(reply);
  // At the front door, the code is a number.
  const auto part = [&](const char* name, const std::string& usual) {
    return json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : usual;
  };
  const auto code = part("error_code", formatted("HTTP status {}", reply.status));
  const bool is_passing = code == "REQUEST_LIMIT_EXCEEDED" || code.contains("TEMPORARILY_UNAVAILABLE");
  fail(is_passing ? Code::unavailable : Code::invalid, "Databricks: {} ({})",
       part("message", "The request was refused"), code);
}

Json Workspace::json_of(const net::HttpReply& reply) const {
  check(reply);
  return rest_.json_of(reply);
}

std::optional<Json> Workspace::describe(const TablePath& table) {
  const auto reply = look_up("tables", table.shown());
  if (reply.status == 404) return std::nullopt;
  return std::make_optional<Json>(json_of(reply));
}

void Workspace::require_schema_and_volume() {
  check(look_up("schemas", settings_.catalog + "." + settings_.schema));
  check(look_up("volumes", settings_.volume.shown()));
}

net::HttpReply Workspace::look_up(std::string_view kind, const std::string& name) {
  return send({.url = formatted("/api/2.1/unity-catalog/{}/{}", kind, percent_encode(name))});
}

}  // namespace tablecast::connect::databricks
