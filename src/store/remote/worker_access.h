// What a worker on another machine needs to reach the bucket.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "net/http/aws.h"

namespace tablecast::store {

class Bucket;

struct WorkerAccess {
  std::string region;
  std::string endpoint;  // Empty for AWS. With one, buckets are addressed by path, and it may be plain http://.
  // Absent with `worker_credentials: own`: the worker then finds its own, as its libraries usually do. Never log them.
  std::optional<net::AwsCredentials> credentials;
  std::optional<Timestamp> expiry;  // If they are scoped to the attempt.
};

// For the attempt whose staging folder is `folder`: see Staging::access.
WorkerAccess grant_access(const Bucket& bucket, const std::string& folder);

}  // namespace tablecast::store
