#include "net/sts_client.h"

#include "base/clock.h"
#include "base/error.h"
#include "net/aws_protocol.h"

namespace tablecast::net {

AssumedRole::AssumedRole(AwsRole role, AwsCredentials caller, std::string region)
    : role_(std::move(role)), caller_{std::move(caller), std::move(region), "sts"} {}

const AwsCredentials& AssumedRole::credentials(const std::stop_token& stop) {
  constexpr std::chrono::minutes margin{5};
  if (renewal_ && now() < *renewal_) return credentials_;
  AwsForm form;
  form.add("Action", "AssumeRole");
  form.add("Version", "2011-06-15");
  form.add("RoleArn", role_.arn);
  form.add("RoleSessionName", "tablecast");
  if (!role_.external_id.empty()) form.add("ExternalId", role_.external_id);
  const HttpReply reply = form.post(http_, role_.sts_endpoint, caller_, stop);
  if (!reply.is_success()) {
    fail(Code::unavailable, "Cannot assume the role {}: {}", role_.arn, describe_aws_error(reply, caller_.credentials));
  }
  credentials_ = {xml_text(reply.body, "AccessKeyId"), xml_text(reply.body, "SecretAccessKey"),
                  xml_text(reply.body, "SessionToken")};
  const auto expiry = parse_timestamp(xml_text(reply.body, "Expiration"));
  if (!expiry || credentials_.access_key_id.empty() || credentials_.secret_access_key.empty()) {
    fail(Code::unavailable, "Cannot assume the role {}: the reply holds no credentials. Is the endpoint STS?",
         role_.arn);
  }
  renewal_ = *expiry - margin;
  return credentials_;
}

}  // namespace tablecast::net
