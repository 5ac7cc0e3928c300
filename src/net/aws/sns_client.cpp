#include "net/aws/sns_client.h"

#include "base/characters.h"
#include "base/error.h"
#include "base/text.h"
#include "net/aws/aws_protocol.h"

namespace tablecast::net {
namespace {

using Kind = SnsOutcome::Kind;

constexpr std::string_view attribute_type = "String";

void add_message(AwsForm& form, std::size_t index, const SnsMessage& message) {
  const auto entry = formatted("PublishBatchRequestEntries.member.{}.", index + 1);
  form.add(entry + "Id", std::to_string(index));
  form.add(entry + "Message", message.body);
  if (!message.group.empty()) {
    form.add(entry + "MessageGroupId", message.group);
    form.add(entry + "MessageDeduplicationId", message.deduplication_id);
  }
  for (std::size_t number = 0; const auto& [name, value] : message.attributes) {
    const auto attribute = formatted("{}MessageAttributes.entry.{}.", entry, ++number);
    form.add(attribute + "Name", name);
    form.add(attribute + "Value.DataType", attribute_type);
    form.add(attribute + "Value.StringValue", value);
  }
}

// A message that the reply does not mention has failed.
std::vector<SnsOutcome> read_outcomes(const HttpReply& reply, std::size_t count, const AwsCredentials& credentials) {
  std::vector<SnsOutcome> outcomes(count, {Kind::failed, "The reply does not say that the message was published"});
  std::map<std::string, std::string> fields;
  bool lists_failures = false;
  const auto start = [&](std::string_view name, const XmlAttributes& /*attributes*/) {
    if (name == "Failed" || name == "Successful") lists_failures = name == "Failed";
    if (name == "member") fields.clear();
  };
  const auto end = [&](std::string_view name, std::string_view text) {
    fields[std::string(name)] = trim(text);
    const auto index = parse_integer(fields["Id"]).value_or(-1);
    if (name != "member" || index < 0 || std::cmp_greater_equal(index, count)) return;
    outcomes[index] = {};
    if (!lists_failures) return;
    // A missing permission or a disabled key is the sender's fault too, but not the message's.
    const auto& code = fields["Code"];
    const bool is_invalid = fields["SenderFault"] == "true" && code.contains("Parameter");
    outcomes[index] = {is_invalid ? Kind::invalid : Kind::failed,
                       describe_aws_error(code, fields["Message"], credentials)};
  };
  at_place("The reply from SNS", [&] { parse_aws_xml(reply.body, {start, end}); });
  return outcomes;
}

}  // namespace

std::string sns_region(std::string_view arn) {
  const auto parts = split(arn, ":");
  if (parts.size() != 6 || parts[0] != "arn" || parts[2] != "sns" || !is_made_of(parts[3], "-") ||
      !is_made_of(parts[5], "-_.")) {
    fail(Code::invalid, "'topicArn' must be such as arn:aws:sns:eu-west-1:123456789012:orders");
  }
  return std::string(parts[3]);
}

std::size_t SnsMessage::bytes() const {
  std::size_t total = body.size();
  for (const auto& [name, value] : attributes) total += name.size() + attribute_type.size() + value.size();
  return total;
}

SnsClient::SnsClient(std::string arn, std::string endpoint) : arn_(std::move(arn)), endpoint_(std::move(endpoint)) {}

std::vector<SnsOutcome> SnsClient::publish(std::span<const SnsMessage> messages, const AwsCredentials& credentials,
                                           const std::stop_token& stop) const {
  AwsForm form;
  form.add("Action", "PublishBatch");
  form.add("Version", "2010-03-31");
  form.add("TopicArn", arn_);
  for (std::size_t i = 0; i < messages.size(); ++i) add_message(form, i, messages[i]);
  const HttpReply reply = form.post(http_, endpoint_, {credentials, sns_region(arn_), "sns"}, stop);
  if (reply.is_success()) return read_outcomes(reply, messages.size(), credentials);
  const auto reason = describe_aws_error(reply, credentials);
  if (reply.status == 413 || reason.starts_with("BatchRequestTooLong") || reason.contains("Message too long")) {
    return std::vector<SnsOutcome>(messages.size(), {Kind::too_large, reason});
  }
  fail(Code::unavailable, "SNS answered {}", reason);
}

}  // namespace tablecast::net
