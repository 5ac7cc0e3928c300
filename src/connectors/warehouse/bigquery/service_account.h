#pragma once

#include <string>

#include "net/http/jwt.h"
#include "net/http/rest_client.h"

namespace tablecast::connect::bigquery {

// The only way to log in. No other source of credentials is ever looked for.
struct ServiceAccount {
  std::string email;
  std::string project;  // Empty if the key names none.
  std::string token_url;
  net::RsaKey key;

  // From the text of a JSON key file. Throws `invalid`, and never quotes the text.
  static ServiceAccount parse(const std::string& text);

  net::BearerToken new_token(const std::stop_token& stop) const;
};

}  // namespace tablecast::connect::bigquery
