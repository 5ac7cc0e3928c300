// The `store` section of settings.yaml.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>

#include "net/aws/s3_client.h"

namespace tablecast::store {

// Each attempt gets keys of its own from STS, narrowed by a session policy.
struct ScopedKeys {
  net::AwsRole role;  // MinIO needs no ARN.
  std::chrono::seconds lifetime{3'600};
};
// Workers get none, and use what their machines have.
struct OwnKeys {};

struct BucketSettings {
  net::S3Bucket bucket;
  std::string prefix;  // Empty, or ends in "/". Nothing in it needs escaping in a URI or a policy.
  std::int64_t cache_bytes = std::int64_t{10} << 30;
  std::chrono::seconds patience{60};  // How long an attempt waits for the service to come back.
  // For workers on other machines. The last are keys that the settings name for them, the same for every attempt.
  std::variant<ScopedKeys, OwnKeys, net::AwsCredentials> worker_keys;
  std::int64_t single_copy_bytes = 5'000'000'000;  // S3 copies a larger object only in parts.
};

}  // namespace tablecast::store
