#include "db/snowflake/account.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/characters.h"
#include "base/clock.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "db/snowflake/syntax.h"
#include "net/aws/aws_protocol.h"
#include "net/http/jwt.h"
#include "net/http/oauth.h"
#include "store/parquet/cell_text.h"

namespace tablecast::connect::snowflake {
namespace {

using namespace std::chrono_literals;

constexpr const char* token_type = "x-snowflake-authorization-token-type";

std::string upper(std::string text) {
  for (auto& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

std::string name_in(const Connection& connection, std::string_view field) {
  const auto text = connection.find(field);
  if (!text) return "";
  const auto parts = warehouse::name_parts(*text, folded);
  if (parts.size() != 1) fail(Code::invalid, "'{}' must be one name, in double quotes if it holds a dot", field);
  return parts.front();
}

// A locator such as xy12345.eu-west-1.aws is named without its region.
net::RestService key_pair_login(const Connection& connection, const std::string& account) {
  const auto key = at_place("'credentials.private_key'", [&] {
    return net::RsaKey(connection.get("credentials.private_key"),
                       connection.find("credentials.passphrase").value_or(""));
  });
  const auto subject = upper(account.substr(0, account.find('.')) + "." + connection.get("credentials.user"));
  const auto sign = [=](const std::stop_token& /*stop*/) {
    constexpr std::chrono::seconds lifetime = 55min;  // Snowflake allows an hour.
    const auto issued = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch();
    std::string claims = R"({"iss":)";
    store::append_json_string(claims, subject + ".SHA256:" + key.fingerprint());
    store::append_json_string(claims += R"(,"sub":)", subject);
    claims += formatted(R"(,"iat":{},"exp":{}}})", issued.count(), (issued + lifetime).count());
    return net::BearerToken{key.sign_jwt(claims), lifetime};
  };
  return {"Snowflake", {{token_type, "KEYPAIR_JWT"}}, sign};
}

net::RestService oauth_login(const Connection& connection, const std::string& url) {
  if (!connection.find("credentials.client_id") || !connection.find("credentials.client_secret")) {
    fail(Code::invalid, "'credentials.refresh_token' needs a client_id and a client_secret");
  }
  const auto client = connection.get("credentials.client_id") + ":" + connection.get("credentials.client_secret");
  const auto form =
      "grant_type=refresh_token&refresh_token=" + percent_encode(trim(connection.get("credentials.refresh_token")));
  const auto refresh = [=](const std::stop_token& stop) {
    return net::request_oauth_token("Snowflake", url + "/oauth/token-request", form,
                                    {{"authorization", "Basic " + to_base64(client)}}, stop);
  };
  return {"Snowflake", {{token_type, "OAUTH"}}, refresh};
}

net::RestService login_of(const Connection& connection, const std::string& account, const std::string& url) {
  const auto has = [&](std::string_view field) {
    return connection.find(formatted("credentials.{}", field)).has_value();
  };
  if (std::ranges::count_if(std::array{"private_key", "token", "refresh_token"}, has) != 1) {
    fail(Code::invalid, "'credentials' must hold exactly one of private_key, token and refresh_token");
  }
  for (const auto& [field, needed] : {std::pair<std::string_view, std::string_view>{"passphrase", "private_key"},
                                      {"private_key", "user"},
                                      {"client_id", "refresh_token"},
                                      {"client_secret", "refresh_token"}}) {
    if (has(field) && !has(needed)) fail(Code::invalid, "'credentials.{}' needs a {}", field, needed);
  }
  if (has("private_key")) return key_pair_login(connection, account);
  if (has("refresh_token")) return oauth_login(connection, url);
  return {"Snowflake",
          {{token_type, "PROGRAMMATIC_ACCESS_TOKEN"}},
          [text = connection.get("credentials.token")](const std::stop_token&) { return net::BearerToken{text}; }};
}

}  // namespace

std::vector<ConnectionField> account_fields() {
  using enum ConnectionField::Kind;
  return {
      {"account", text, true, "myorg-myaccount", "The account's identifier, or its locator with the region."},
      {"credentials.user", text, false, "loader", "The login name that the private key belongs to."},
      {"credentials.private_key", secret, false, "$secret:SNOWFLAKE_PRIVATE_KEY", "An RSA key in PEM form."},
      {"credentials.passphrase", secret, false, "$secret:SNOWFLAKE_PASSPHRASE", "Only for an encrypted key."},
      {"credentials.token", secret, false, "$secret:SNOWFLAKE_TOKEN", "Or a programmatic access token.", true},
      {"credentials.refresh_token", secret, false, "$secret:SNOWFLAKE_REFRESH_TOKEN", "Or an OAuth refresh token."},
      {"credentials.client_id", secret, false, "$secret:SNOWFLAKE_CLIENT_ID", "The OAuth client that it was given to."},
      {"credentials.client_secret", secret, false, "$secret:SNOWFLAKE_CLIENT_SECRET", "That client's secret."},
      {"role", text, false, "loading", "The default is the user's own."},
      {"warehouse", text, false, "compute_wh", "The default is the user's own."},
      {"database", text, true, "sales", "The database of tables that name none."},
      {"schema", text, true, "public", "The schema of tables that name none, and of Tablecast's own."},
      {"endpoint", text, false, "https://myorg-myaccount.privatelink.snowflakecomputing.com",
       "An address other than the account's usual one."},
  };
}

Account::Account(const Connection& connection)
    : url(connection.find("endpoint").value_or("")),
      database(name_in(connection, "database")),
      schema(name_in(connection, "schema")),
      role(name_in(connection, "role")),
      warehouse(name_in(connection, "warehouse")) {
  const auto account = connection.get("account");
  if (!is_made_of(account, "-_.") || to_lower(account).contains("snowflakecomputing")) {
    fail(Code::invalid, "'account' must be an identifier such as myorg-myaccount, and not an address");
  }
  net::check_endpoint("endpoint", url, "https://myorg-myaccount.snowflakecomputing.com");
  while (url.ends_with('/')) url.pop_back();
  if (url.empty()) url = formatted("https://{}.snowflakecomputing.com", replace_all(to_lower(account), "_", "-"));
  login = login_of(connection, account, url);
}

warehouse::TablePath Account::resolve(warehouse::TablePath table) const {
  if (table.catalog.empty()) table.catalog = database;
  if (table.schema.empty()) table.schema = schema;
  return table;
}

}  // namespace tablecast::connect::snowflake
