// An idempotent Kafka producer for one topic. Within a partition, no message is written after one that failed.
#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "net/kafka/kafka_cluster.h"

namespace tablecast::net {

struct KafkaMessage {
  std::optional<std::string> key;
  std::string_view value;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;
  std::optional<int> partition;  // Or else by the key, as Java's producer chooses it.
};

struct KafkaOutcome {
  enum class Kind { written, too_large, invalid, failed };
  Kind kind = Kind::written;
  std::string reason;
};

// Used by one thread.
class KafkaProducer {
 public:
  KafkaProducer(KafkaCluster cluster, std::string topic, std::size_t message_bytes);
  ~KafkaProducer();

  // Gives the outcomes in order, up to the first that is not `written`, which means that all in-sync replicas have it.
  // A broker refuses a whole batch for one message's fault, so the blame is certain only for a message sent alone.
  // Throws `invalid` if the settings are unusable, and `canceled` soon after `stop`.
  std::vector<KafkaOutcome> produce(std::span<const KafkaMessage> messages, const std::stop_token& stop);

 private:
  class Connection;

  KafkaCluster cluster_;
  std::string topic_;
  std::size_t message_bytes_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace tablecast::net
