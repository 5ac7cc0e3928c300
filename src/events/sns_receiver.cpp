#include <algorithm>
#include <cstdlib>

#include "base/encoding.h"
#include "base/environment.h"
#include "base/error.h"
#include "events/receiver.h"
#include "net/aws/sns_client.h"
#include "net/aws/sts_client.h"

namespace tablecast::events {
namespace {

using Kind = Verdict::Kind;

net::AwsCredentials server_credentials() {
  net::AwsCredentials credentials{variable("AWS_ACCESS_KEY_ID").value_or(""),
                                  variable("AWS_SECRET_ACCESS_KEY").value_or(""),
                                  variable("AWS_SESSION_TOKEN").value_or("")};
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty()) {
    fail(Code::invalid,
         "There are no AWS credentials. Give 'credentials' beside 'topicArn', or start the server with "
         "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY set");
  }
  return credentials;
}

Verdict verdict_of(const net::SnsOutcome& outcome) {
  const auto reason = "SNS: " + outcome.reason;
  switch (outcome.kind) {
    case net::SnsOutcome::Kind::published: return {};
    case net::SnsOutcome::Kind::too_large: return {Kind::too_large, reason};
    case net::SnsOutcome::Kind::invalid: return {Kind::refused, reason};
    case net::SnsOutcome::Kind::failed: break;
  }
  return {Kind::failed, reason};
}

class SnsReceiver : public Receiver {
 public:
  explicit SnsReceiver(const SnsTopic& topic)
      : topic_(topic),
        credentials_(topic.credentials ? *topic.credentials : server_credentials()),
        client_(topic.arn, topic.endpoint) {
    if (topic.role) role_.emplace(*topic.role, credentials_, net::sns_region(topic.arn));
  }

  std::vector<Verdict> send(std::span<const StoredEvent> events, const std::stop_token& stop) override {
    const auto batch = first_batch(events);
    if (const auto bytes = batch.front().bytes(); bytes > topic_.message_bytes) {
      return {{Kind::too_large,
               formatted("The message has {} bytes, and 'maxMessageBytes' is {}", bytes, topic_.message_bytes)}};
    }
    auto outcomes = publish(batch, stop);
    // The topic's own limit is lower than we were told, and only a message sent alone can be blamed.
    if (batch.size() > 1 && outcomes.front().kind == net::SnsOutcome::Kind::too_large) {
      outcomes = publish(std::span(batch).first(1), stop);
    }
    std::vector<Verdict> verdicts;
    for (const auto& outcome : outcomes) verdicts.push_back(verdict_of(outcome));
    return verdicts;
  }

 private:
  net::SnsMessage message_of(const StoredEvent& event) const {
    const auto* prefix = event.name.starts_with("Object") ? "io.basestar.database.event." : "";
    net::SnsMessage message{
        event.body, {{"event", prefix + event.name}, {"eventId", event.id}, {"seq", std::to_string(event.seq)}}};
    if (!event.dataset.empty()) message.attributes.emplace_back("datasetId", event.dataset);
    if (!event.schema.empty()) message.attributes.emplace_back("schema", event.schema);
    if (topic_.arn.ends_with(".fifo")) {
      // Hashed, as an object's id may be too long for a group's, or hold other characters.
      message.group = topic_.order == Order::topic ? "tablecast" : content_hash(object_key(event));
      message.deduplication_id = event.id;
    }
    return message;
  }

  // At least one. Any entry of a batch may fail alone, and a FIFO topic would drop a later one's second copy, so no two
  // of a group go together.
  std::vector<net::SnsMessage> first_batch(std::span<const StoredEvent> events) const {
    std::vector<net::SnsMessage> batch;
    std::size_t bytes = 0;
    for (const auto& event : events.first(std::min(events.size(), net::sns_batch_messages))) {
      auto message = message_of(event);
      bytes += message.bytes();
      const bool shares_group =
          !message.group.empty() && std::ranges::contains(batch, message.group, &net::SnsMessage::group);
      if (!batch.empty() && (shares_group || bytes > topic_.message_bytes)) break;
      batch.push_back(std::move(message));
    }
    return batch;
  }

  std::vector<net::SnsOutcome> publish(std::span<const net::SnsMessage> batch, const std::stop_token& stop) {
    try {
      return client_.publish(batch, role_ ? role_->credentials(stop) : credentials_, stop);
    } catch (const Error&) {
      if (role_) role_->forget();  // The session may have been revoked, or our clock may be slow.
      throw;
    }
  }

  SnsTopic topic_;
  net::AwsCredentials credentials_;
  net::SnsClient client_;
  std::optional<net::AssumedRole> role_;
};

}  // namespace

std::unique_ptr<Receiver> open_receiver(const SnsTopic& topic) { return std::make_unique<SnsReceiver>(topic); }

}  // namespace tablecast::events
