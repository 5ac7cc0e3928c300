#pragma once

#include <string>

#include "net/http/rest_client.h"

namespace tablecast::net {

// Posts `form`, already encoded, to an OAuth 2 token endpoint. Throws `invalid` if the login is refused.
BearerToken request_oauth_token(const std::string& service, const std::string& url, const std::string& form,
                                Headers headers, const std::stop_token& stop);

}  // namespace tablecast::net
