// Reads what a dataset file says of a topic: its name, how long it keeps events, and where it sends them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json.h"
#include "net/http/aws.h"
#include "net/kafka/kafka_cluster.h"

namespace tablecast::events {

struct Webhook {
  std::string url;
  std::vector<std::string> keys;  // Decoded. Each signs every request, so that a secret can be rotated.
  std::map<std::string, std::string> headers;
  bool operator==(const Webhook&) const = default;
};

// Which events stay in order among themselves, where a receiver can spread them out.
enum class Order { topic, object };

struct SnsTopic {
  std::string arn;
  std::string endpoint;                            // Empty for AWS.
  std::optional<net::AwsCredentials> credentials;  // Or else those in the server's environment.
  std::optional<net::AwsRole> role;
  Order order = Order::topic;
  std::size_t message_bytes = 0;
  bool operator==(const SnsTopic&) const = default;
};

struct KafkaTopic {
  net::KafkaCluster cluster;
  std::string name;
  Order order = Order::topic;
  std::size_t message_bytes = 0;
  bool operator==(const KafkaTopic&) const = default;
};

using Address = std::variant<Webhook, SnsTopic, KafkaTopic>;

// It may hold secrets, so only its name is ever logged or shown.
struct TopicDefinition {
  std::string name;  // Unique in a project. An outside topic with no `id` gets one from its address.
  std::optional<std::string> retention;
  std::optional<Address> address;  // Nothing for the built-in log.

  std::string_view kind() const;  // "log", "webhook", "sns" or "kafka"
  bool operator==(const TopicDefinition&) const = default;
};

// The fields that parse_topic reads, for the caller's allow_only.
std::vector<std::string> topic_fields();
// Reads those fields of `owner`, which is a dataset's `notifications` or `subscriptions`, or one rule. Nothing if it
// names no topic. No I/O.
std::optional<TopicDefinition> parse_topic(const JsonObject& owner);
// One for each name. Throws `invalid` if two of the same name disagree.
std::vector<TopicDefinition> merge_topics(const std::vector<TopicDefinition>& topics);

}  // namespace tablecast::events
