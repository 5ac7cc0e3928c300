// An outside system that takes a topic's events.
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

// The same for all the events of one object, or of one bulk transaction.
inline std::string object_key(const Event& event) { return event.dataset + "/" + event.schema + "/" + event.subject; }

std::unique_ptr<Receiver> open_receiver(const Webhook& webhook);
std::unique_ptr<Receiver> open_receiver(const SnsTopic& topic);
std::unique_ptr<Receiver> open_receiver(const KafkaTopic& topic);

}  // namespace tablecast::events
