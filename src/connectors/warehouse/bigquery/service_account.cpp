#include "connectors/warehouse/bigquery/service_account.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/error.h"
#include "net/http/oauth.h"

namespace tablecast::connect::bigquery {

ServiceAccount ServiceAccount::parse(const std::string& text) {
  Json json;
  try {
    json = parse_json(text);
  } catch (const Error&) {
    json = nullptr;  // The parser's own message could quote the key.
  }
  if (!json.is_object()) {
    fail(Code::invalid, "'service_account_key' is not a JSON object. Give the content of a service account's key file");
  }
  return at_place("'service_account_key'", [&]() -> ServiceAccount {
    const JsonObject key(json);
    if (key.optional_text("type") != "service_account") {
      fail(Code::invalid, "Its type must be service_account. No other kind of login is supported");
    }
    const auto token_url = key.text("token_uri");
    net::check_url("token_uri", token_url);
    return {key.text("client_email"), key.optional_text("project_id").value_or(""), token_url,
            net::RsaKey(key.text("private_key"))};
  });
}

net::BearerToken ServiceAccount::new_token(const std::stop_token& stop) const {
  const auto issued = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
  constexpr int valid_seconds = 3600;
  const auto assertion = key.sign_jwt(to_text({{"iss", email},
                                               {"scope", "https://www.googleapis.com/auth/bigquery"},
                                               {"aud", token_url},
                                               {"iat", issued},
                                               {"exp", issued + valid_seconds}}));
  const auto grant = percent_encode("urn:ietf:params:oauth:grant-type:jwt-bearer");
  return net::request_oauth_token("Google", token_url, formatted("grant_type={}&assertion={}", grant, assertion), {},
                                  stop);
}

}  // namespace tablecast::connect::bigquery
