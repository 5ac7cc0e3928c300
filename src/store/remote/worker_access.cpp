#include "store/remote/worker_access.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "net/aws/sts_client.h"
#include "store/remote/bucket.h"

namespace tablecast::store {
namespace {

std::string_view partition_of(std::string_view region) {
  if (region.starts_with("cn-")) return "aws-cn";
  return region.starts_with("us-gov-") ? "aws-us-gov" : "aws";
}

Json allow(const std::vector<std::string>& actions, const std::string& resource) {
  return {{"Effect", "Allow"}, {"Action", actions}, {"Resource", resource}};
}

std::string session_policy(const Bucket& bucket, const std::string& folder) {
  const auto& address = bucket.settings().bucket;
  const auto arn = formatted("arn:{}:s3:::{}", partition_of(address.region), address.name);
  const auto staged = bucket.full_key(folder + "*");
  Json listing = allow({"s3:ListBucket"}, arn);
  listing["Condition"]["StringLike"]["s3:prefix"] = Json::array({staged});
  const Json writing = allow(
      {"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"},
      arn + "/" + staged);
  const Json reading = allow({"s3:GetObject"}, arn + "/" + bucket.full_key(Bucket::key_of_file("*")));
  return to_text({{"Version", "2012-10-17"}, {"Statement", Json::array({reading, writing, listing})}});
}

net::TemporaryCredentials scoped_keys(const Bucket& bucket, const ScopedKeys& keys, const std::string& folder) {
  const auto& address = bucket.settings().bucket;
  net::AwsRole role = keys.role;
  if (role.sts_endpoint.empty()) role.sts_endpoint = address.endpoint;
  const net::RoleSession session{session_policy(bucket, folder), keys.lifetime, Code::invalid};
  net::TemporaryCredentials granted;
  try {
    if (role.arn.empty() && address.endpoint.empty()) fail(Code::invalid, "On AWS that needs 'role_arn'");
    bucket.persist([&] {
      granted = net::assume_role(bucket.client().http(), role, {address.credentials, address.region, "sts"}, session,
                                 bucket.stop());
    });
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    fail(Code::invalid,
         "STS gave no credentials for the workers. {}. If the service has no STS, set the store's 'worker_credentials' "
         "in settings.yaml to 'own', or to keys that workers may have",
         error.what());
  }
  return granted;
}

}  // namespace

WorkerAccess grant_access(const Bucket& bucket, const std::string& folder) {
  const BucketSettings& settings = bucket.settings();
  WorkerAccess access{settings.bucket.region, settings.bucket.endpoint};
  if (const auto* named = std::get_if<net::AwsCredentials>(&settings.worker_keys)) access.credentials = *named;
  if (const auto* keys = std::get_if<ScopedKeys>(&settings.worker_keys)) {
    auto [credentials, expiry] = scoped_keys(bucket, *keys, folder);
    access.credentials = std::move(credentials);
    access.expiry = expiry;
  }
  return access;
}

}  // namespace tablecast::store
