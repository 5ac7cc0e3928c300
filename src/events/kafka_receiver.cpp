// CloudEvents in binary mode: the value is the body, and the attributes are headers.
#include "events/cloud_event.h"
#include "events/receiver.h"
#include "net/kafka/kafka_producer.h"

namespace tablecast::events {
namespace {

using Outcome = net::KafkaOutcome::Kind;

Verdict verdict_of(const net::KafkaOutcome& outcome) {
  switch (outcome.kind) {
    case Outcome::written: return {};
    case Outcome::too_large: return {Verdict::Kind::too_large, outcome.reason};
    case Outcome::invalid: return {Verdict::Kind::refused, outcome.reason};
    case Outcome::failed: break;
  }
  return {Verdict::Kind::failed, outcome.reason};
}

class KafkaReceiver : public Receiver {
 public:
  explicit KafkaReceiver(const KafkaTopic& topic)
      : order_(topic.order), producer_(topic.cluster, topic.name, topic.message_bytes) {}

  std::vector<Verdict> send(std::span<const StoredEvent> events, const std::stop_token& stop) override {
    while (true) {
      std::vector<net::KafkaMessage> messages;
      for (const auto& event : events.first(std::min(events.size(), at_once_))) messages.push_back(message_of(event));
      auto outcomes = producer_.produce(messages, stop);
      const Outcome end = outcomes.back().kind;
      if (end == Outcome::written) {
        at_once_ = std::min(at_once_ * 2, most_at_once);
      } else if (end != Outcome::failed && messages.size() > 1) {
        // Another message of its batch may be to blame. Start again with one, and grow from there.
        outcomes.pop_back();
        at_once_ = 1;
      }
      std::vector<Verdict> verdicts;
      for (const auto& outcome : outcomes) verdicts.push_back(verdict_of(outcome));
      if (!verdicts.empty()) return verdicts;
    }
  }

 private:
  static constexpr std::size_t most_at_once = 1'000;

  net::KafkaMessage message_of(const StoredEvent& event) const {
    net::KafkaMessage message{object_key(event), event.body, {{"content-type", "application/json"}}};
    for (auto& [name, value] : cloud_attributes(event)) message.headers.emplace_back("ce_" + name, std::move(value));
    if (order_ == Order::topic) message.partition = 0;
    return message;
  }

  Order order_;
  net::KafkaProducer producer_;
  std::size_t at_once_ = most_at_once;
};

}  // namespace

std::unique_ptr<Receiver> open_receiver(const KafkaTopic& topic) { return std::make_unique<KafkaReceiver>(topic); }

}  // namespace tablecast::events
