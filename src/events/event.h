// An event: a message that says that an object has changed, a bulk transaction has moved on, or a run has failed.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace tablecast::events {

struct Event {
  std::string name;     // "subscription", "ObjectCreatedEvent" and so on.
  std::string dataset;  // Its name.
  std::string schema;   // Empty for the events of a bulk transaction.
  std::string subject;  // The id of the object or the transaction.
  std::string body;     // JSON.
};

// An event as a topic holds it. None of this ever changes.
struct StoredEvent : Event {
  std::int64_t seq = 0;  // Its place in the topic: 1, 2, 3 and so on.
  std::string id;        // Random, so that even a restored data folder never gives one to a second event.
  Timestamp time;
};

// One that the topic's receiver would not take. It is set aside, so that later ones can go on, until a person resends
// or discards it.
struct ParkedEvent : StoredEvent {
  std::string reason;
};

}  // namespace tablecast::events
