#include "net/kafka/kafka_producer.h"

#include <chrono>

#include "base/error.h"
#include "net/http/http_client.h"
#include "net/kafka/kafka_handle.h"

namespace tablecast::net {
namespace {

using Kind = KafkaOutcome::Kind;
using Slot = std::optional<KafkaOutcome>;

KafkaOutcome outcome_of(rd_kafka_resp_err_t error) {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  const bool is_large =
      error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  const Kind other = error == RD_KAFKA_RESP_ERR_INVALID_RECORD ? Kind::invalid : Kind::failed;
  return {is_large ? Kind::too_large : other, formatted("Kafka: {}", rd_kafka_err2str(error))};
}

}  // namespace

// One client, which is thrown away at its first failure, together with all that it has yet to send.
class KafkaProducer::Connection {
 public:
  explicit Connection(const std::map<std::string, std::string>& properties)
      : client_(new_kafka_client(RD_KAFKA_PRODUCER, properties, trouble_, on_report)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    rd_kafka_purge(client_, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_destroy(client_);
  }

  std::vector<KafkaOutcome> produce(const std::string& topic, std::span<const KafkaMessage> messages,
                                    const std::stop_token& stop) {
    // What went wrong while there was nothing to send may be over. If it is not, the client won't name its cause again.
    rd_kafka_poll(client_, 0);
    trouble_.is_cut_off = false;
    slots_.assign(messages.size(), std::nullopt);
    for (std::size_t i = 0; i < messages.size() && enqueue(topic, messages[i], slots_[i]);) ++i;
    std::vector<KafkaOutcome> outcomes;
    for (const Slot& slot : slots_) {
      constexpr int poll_milliseconds = 100;
      while (!slot && !trouble_.is_cut_off) {
        if (stop.stop_requested()) fail(Code::canceled, "The request was canceled");
        rd_kafka_poll(client_, poll_milliseconds);
      }
      auto& outcome = outcomes.emplace_back(slot.value_or(KafkaOutcome{Kind::failed, "Kafka: no broker answers"}));
      if (outcome.kind == Kind::failed && !trouble_.last.empty()) outcome.reason += formatted(" ({})", trouble_.last);
      if (outcome.kind != Kind::written) break;
      trouble_.last.clear();
    }
    return outcomes;
  }

 private:
  bool enqueue(const std::string& topic, const KafkaMessage& message, Slot& slot) {
    rd_kafka_headers_t* headers = rd_kafka_headers_new(message.headers.size());
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers, name.c_str(), -1, value ? value->data() : nullptr, value ? std::ssize(*value) : 0);
    }
    const auto key = message.key ? std::string_view(*message.key) : std::string_view();
    const auto error = rd_kafka_producev(
        client_, RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION,
        message.partition.value_or(RD_KAFKA_PARTITION_UA), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
        RD_KAFKA_VTYPE_KEY, key.data(), key.size(), RD_KAFKA_VTYPE_VALUE, message.value.data(), message.value.size(),
        RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_OPAQUE, &slot, RD_KAFKA_VTYPE_END);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
    rd_kafka_headers_destroy(headers);
    slot = outcome_of(error);
    return false;
  }

  static void on_report(rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* /*trouble*/) {
    *static_cast<Slot*>(message->_private) = outcome_of(message->err);
  }

  KafkaTrouble trouble_;  // What a report of a time-out does not say.
  rd_kafka_t* client_;
  std::vector<Slot> slots_;  // Each message in flight points at its own.
};

KafkaProducer::KafkaProducer(KafkaCluster cluster, std::string topic, std::size_t message_bytes)
    : cluster_(std::move(cluster)), topic_(std::move(topic)), message_bytes_(message_bytes) {}

KafkaProducer::~KafkaProducer() = default;

std::vector<KafkaOutcome> KafkaProducer::produce(std::span<const KafkaMessage> messages, const std::stop_token& stop) {
  auto connection = std::move(connection_);
  if (!connection) {
    auto properties = kafka_properties(cluster_);
    properties.insert({{"enable.idempotence", "true"},
                       {"enable.gapless.guarantee", "true"},
                       {"partitioner", "murmur2"},
                       {"linger.ms", "1"},
                       {"message.max.bytes", std::to_string(message_bytes_)},
                       {"message.timeout.ms", std::to_string(std::chrono::milliseconds(delivery_time_limit).count())},
                       {"topic.metadata.propagation.max.ms", "5000"}});
    connection = std::make_unique<Connection>(properties);
  }
  auto outcomes = connection->produce(topic_, messages, stop);
  if (outcomes.empty() || outcomes.back().kind == Kind::written) connection_ = std::move(connection);
  return outcomes;
}

}  // namespace tablecast::net
