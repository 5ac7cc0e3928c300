#include "connect/snowflake/account.h"

#include <algorithm>
#include <cctype>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "connect/snowflake/syntax.h"
#include "net/aws_protocol.h"
#include "net/jwt.h"
#include "store/cell_text.h"

namespace tablecast::connect::snowflake {
namespace {

using namespace std::chrono_literals;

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
  return {"Snowflake", {{"x-snowflake-authorization-token-type", "KEYPAIR_JWT"}}, sign};
}

net::RestService login_of(const Connection& connection, const std::string& account) {
  const auto token = connection.find("credentials.token");
  const auto oauth_token = connection.find("credentials.oauth_token");
  const bool has_key = connection.find("credentials.private_key").has_value();
  if (std::ranges::count(std::vector{has_key, token.has_value(), oauth_token.has_value()}, true) != 1) {
    fail(Code::invalid, "'credentials' must hold exactly one of private_key, token and oauth_token");
  }
  if (has_key) return key_pair_login(connection, account);
  if (connection.find("credentials.passphrase")) fail(Code::invalid, "'credentials.passphrase' needs a private_key");
  return {"Snowflake",
          {{"x-snowflake-authorization-token-type", token ? "PROGRAMMATIC_ACCESS_TOKEN" : "OAUTH"}},
          [text = token.value_or(oauth_token.value_or(""))](const std::stop_token&) { return net::BearerToken{text}; }};
}

}  // namespace

std::vector<ConnectionField> account_fields() {
  using enum ConnectionField::Kind;
  return {
      {"account", text, true, "myorg-myaccount", "The account's identifier, or its locator with the region."},
      {"credentials.user", text, false, "loader", "The login name that the private key belongs to."},
      {"credentials.private_key", secret, false, "$secret:SNOWFLAKE_PRIVATE_KEY", "An RSA key in PEM form."},
      {"credentials.passphrase", secret, false, "$secret:SNOWFLAKE_PASSPHRASE", "Only for an encrypted key."},
      {"credentials.token", secret, false, "$secret:SNOWFLAKE_TOKEN", "Or a programmatic access token."},
      {"credentials.oauth_token", secret, false, "$secret:SNOWFLAKE_OAUTH_TOKEN", "Or an OAuth access token."},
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
  if (!net::is_made_of(account, "-_.") || to_lower(account).contains("snowflakecomputing")) {
    fail(Code::invalid, "'account' must be an identifier such as myorg-myaccount, and not an address");
  }
  net::check_endpoint("endpoint", url, "https://myorg-myaccount.snowflakecomputing.com");
  while (url.ends_with('/')) url.pop_back();
  if (url.empty()) url = formatted("https://{}.snowflakecomputing.com", replace_all(to_lower(account), "_", "-"));
  login = login_of(connection, account);
}

warehouse::TablePath Account::resolve(warehouse::TablePath table) const {
  if (table.catalog.empty()) table.catalog = database;
  if (table.schema.empty()) table.schema = schema;
  return table;
}

}  // namespace tablecast::connect::snowflake
