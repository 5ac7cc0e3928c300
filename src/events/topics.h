// Topics: durable, ordered logs of events, each optionally forwarded to an outside receiver.
//
// They live in a SQLite file of their own, so that events and the catalog never wait for each other.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "events/topic_definition.h"
#include "model/home.h"

namespace tablecast::events {

struct Event {
  std::string name;     // "subscription", "ObjectCreatedEvent" and so on.
  std::string dataset;  // Its name.
  std::string schema;   // Empty for the events of a bulk transaction.
  std::string subject;  // The id of the object or the transaction.
  std::string body;     // JSON.
};

struct AddressedEvent {
  std::string topic;
  Event event;
};

// What becomes durable in one step. A mark is a writer's own small record, such as how far it has read: one that
// commits with the events lets the writer append each exactly once.
struct Append {
  ProjectKey project;
  std::vector<AddressedEvent> events;
  std::map<std::string, std::optional<std::string>> marks;  // Nothing removes one.
};

// Thread-safe.
class Topics {
 public:
  // Creates or migrates the file. The caller holds the data folder's lock.
  explicit Topics(const Home& home);
  ~Topics();

  // Ends all waits and deliveries.
  void shut_down();

  // All the topics that datasets name now, in every project. One that is no longer named keeps its events, can still be
  // read, and is no longer delivered.
  void define(const std::map<ProjectKey, std::vector<TopicDefinition>>& topics);

  // All or nothing, and synced. Each topic must have been defined at some time.
  void append(const Append& append);
  std::optional<std::string> mark(const std::string& name);
  std::map<std::string, std::string> marks(const std::string& prefix);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::events
