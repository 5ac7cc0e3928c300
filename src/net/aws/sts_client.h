// Gets the temporary credentials of an AWS role from STS, the Security Token Service.
#pragma once

#include <chrono>
#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "net/http/http_client.h"

namespace tablecast::net {

struct RoleSession {
  std::string policy;                   // JSON that narrows what the role may do. May be empty.
  std::chrono::seconds lifetime{};      // Zero for the service's default.
  Code if_refused = Code::unavailable;  // A busy service is always `unavailable`.
};

struct TemporaryCredentials {
  AwsCredentials credentials;
  Timestamp expiry;
};

// MinIO takes a role with no ARN for the caller's own.
TemporaryCredentials assume_role(const HttpClient& http, const AwsRole& role, const AwsSigning& caller,
                                 const RoleSession& session, const std::stop_token& stop);

// Used by one thread.
class AssumedRole {
 public:
  AssumedRole(AwsRole role, AwsCredentials caller, std::string region);

  // Renews them well before they expire. Throws `unavailable` if STS does not give any.
  const AwsCredentials& credentials(const std::stop_token& stop);
  // For when a service refuses them: the next call gets new ones.
  void forget() { renewal_.reset(); }

 private:
  AwsRole role_;
  AwsSigning caller_;
  HttpClient http_;
  AwsCredentials credentials_;
  std::optional<std::chrono::system_clock::time_point> renewal_;
};

}  // namespace tablecast::net
