#include "net/http/oauth.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tablecast::net {

BearerToken request_oauth_token(const std::string& service, const std::string& url, const std::string& form,
                                Headers headers, const std::stop_token& stop) {
  headers["content-type"] = "application/x-www-form-urlencoded";
  RestClient client({.name = service + "'s token endpoint", .headers = std::move(headers)});
  const auto reply = client.send({.method = "POST", .url = url, .body = form}, stop);
  const Json json = client.json_of(reply);
  const JsonObject body(json);
  if (!reply.is_success() || !body.has("access_token")) {
    const auto part = [&](const char* name) {
      return body.has(name) && body.value(name).is_string() ? ": " + body.text(name) : "";
    };
    fail(Code::invalid, "{} refused the credentials (HTTP status {}){}{}", service, reply.status, part("error"),
         part("error_description"));
  }
  BearerToken token{body.text("access_token")};
  if (const auto seconds = body.optional_integer("expires_in")) token.lifetime = std::chrono::seconds(*seconds);
  return token;
}

}  // namespace tablecast::net
