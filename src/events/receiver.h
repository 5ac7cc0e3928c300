// Sends events to a receiver, which is a webhook, an SNS topic or a Kafka topic, and says what became of each.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "events/event.h"
#include "events/topic_definition.h"

namespace tablecast::events {

struct Verdict {
  enum class Kind {
    accepted,
    too_large,  // Certainly this event's own fault.
    refused,    // Said to be this event's fault, though a misconfigured receiver may say so of every event.
    failed,     // No fault of this event's: the receiver is down, busy or misconfigured.
    gone,       // The receiver asks for no more.
  };

  Kind kind = Kind::accepted;
  std::string reason;  // Holds no secret.
  std::chrono::seconds retry_after{};
};

// Used by one thread.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // Sends one or more of the first `events`, and gives a verdict on each of those. To throw is to say `failed` of the
  // first. It ends within about a second of `stop`.
  virtual std::vector<Verdict> send(std::span<const StoredEvent> events, const std::stop_token& stop) = 0;
};

std::unique_ptr<Receiver> open_receiver(const Address& address);

}  // namespace tablecast::events
