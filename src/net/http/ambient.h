// What `credentials: ambient` may do. The word lends a connection or a topic the identity of the server's machine.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablecast::net {

struct AmbientPolicy {
  bool is_allowed = true;
  std::vector<std::string> endpoints;  // Besides the clouds' own, those that may be sent a bearer token.
};

// Call before any thread starts.
void set_ambient_policy(AmbientPolicy policy);
const AmbientPolicy& ambient_policy();

// `credentials` is that field, if it is one value. Throws `invalid` for any but the word, and does not quote it.
bool says_ambient(const std::optional<std::string>& credentials);

// Throws `invalid` unless the policy lends the identity. Whoever receives a bearer token can act as the machine, so
// give any address that a user named for one. A request signed for AWS is of no use at another host.
void check_ambient_use(std::string_view token_endpoint = "");

}  // namespace tablecast::net
