#include "net/aws/sts_client.h"

#include "net/aws/aws_protocol.h"

namespace tablecast::net {

TemporaryCredentials assume_role(const HttpClient& http, const AwsRole& role, const AwsSigning& caller,
                                 const RoleSession& session, const std::stop_token& stop) {
  AwsForm form;
  form.add("Action", "AssumeRole");
  form.add("Version", "2011-06-15");
  if (!role.arn.empty()) form.add("RoleArn", role.arn);
  form.add("RoleSessionName", "tablecast");
  if (!role.external_id.empty()) form.add("ExternalId", role.external_id);
  if (!session.policy.empty()) form.add("Policy", session.policy);
  if (session.lifetime.count() != 0) form.add("DurationSeconds", std::to_string(session.lifetime.count()));
  const HttpReply reply = form.post(http, role.sts_endpoint, caller, stop);
  const auto name = role.arn.empty() ? "a role" : "the role " + role.arn;
  if (!reply.is_success()) {
    const bool is_busy = (reply.status >= 500 && reply.status != 501) || reply.status == 429 ||
                         xml_text(reply.body, "Code") == "Throttling";
    fail(is_busy ? Code::unavailable : session.if_refused, "Cannot assume {}: {}", name,
         describe_aws_error(reply, caller.credentials));
  }
  AwsCredentials credentials{xml_text(reply.body, "AccessKeyId"), xml_text(reply.body, "SecretAccessKey"),
                             xml_text(reply.body, "SessionToken")};
  const auto expiry = parse_timestamp(xml_text(reply.body, "Expiration"));
  if (!expiry || credentials.access_key_id.empty() || credentials.secret_access_key.empty()) {
    fail(session.if_refused, "Cannot assume {}: the reply holds no credentials. Is the endpoint STS?", name);
  }
  return {std::move(credentials), *expiry};
}

AssumedRole::AssumedRole(AwsRole role, AwsCredentials caller, std::string region)
    : role_(std::move(role)), caller_{std::move(caller), std::move(region), "sts"} {}

const AwsCredentials& AssumedRole::credentials(const std::stop_token& stop) {
  constexpr std::chrono::minutes margin{5};
  if (renewal_ && now() < *renewal_) return credentials_;
  auto granted = assume_role(http_, role_, caller_, {}, stop);
  credentials_ = std::move(granted.credentials);
  renewal_ = granted.expiry - margin;
  return credentials_;
}

}  // namespace tablecast::net
