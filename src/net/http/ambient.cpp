#include "net/http/ambient.h"

#include <algorithm>

#include "base/error.h"

namespace tablecast::net {
namespace {

AmbientPolicy& the_policy() {
  static AmbientPolicy policy;
  return policy;
}

std::string_view without_last_slashes(std::string_view url) { return url.substr(0, url.find_last_not_of('/') + 1); }

}  // namespace

void set_ambient_policy(AmbientPolicy policy) { the_policy() = std::move(policy); }

const AmbientPolicy& ambient_policy() { return the_policy(); }

bool says_ambient(const std::optional<std::string>& credentials) {
  if (credentials && credentials != "ambient") {
    fail(Code::invalid, "'credentials' must have lines of 'name: value' under it, or be the word ambient");
  }
  return credentials.has_value();
}

void check_ambient_use(std::string_view token_endpoint) {
  const AmbientPolicy& policy = the_policy();
  if (!policy.is_allowed) {
    fail(Code::invalid, "This server does not lend its identity, as settings.yaml says 'ambient_credentials: false'");
  }
  if (token_endpoint.empty()) return;
  if (!std::ranges::contains(policy.endpoints, without_last_slashes(token_endpoint), without_last_slashes)) {
    fail(Code::invalid,
         "'credentials: ambient' would send the server's own token to this 'endpoint'. If it can be trusted with that, "
         "list it under 'ambient_endpoints' in settings.yaml");
  }
}

}  // namespace tablecast::net
