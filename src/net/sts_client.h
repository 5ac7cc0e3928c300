// The temporary credentials of an AWS role, from STS.
#pragma once

#include <chrono>
#include <optional>

#include "net/http_client.h"

namespace tablecast::net {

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
