// Signs JSON Web Tokens with an RSA key (RS256), which is how a service account logs in to Snowflake or BigQuery.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_pkey_st;

namespace tablecast::net {

class RsaKey {
 public:
  // A private key in PEM, or its base64 alone. Throws `invalid`, and never quotes the key.
  explicit RsaKey(std::string_view pem, const std::string& passphrase = "");

  // The SHA-256 of the public key's DER form, in base64.
  std::string fingerprint() const;
  // `claims` is a JSON object.
  std::string sign_jwt(std::string_view claims) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace tablecast::net
