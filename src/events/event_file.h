// The SQLite file that holds all topics. docs/storage.md describes it.
#pragma once

#include <cstdint>
#include <vector>

#include "catalog/database.h"
#include "events/event.h"

namespace tablecast::events {

using TopicKey = Key<struct TopicTag>;

// Two connections, so that nobody who reads holds up an append.
struct EventFile {
  // Creates or migrates it.
  explicit EventFile(const Path& path);

  catalog::Database writer;
  catalog::Database reader;
};

// An event's row id is its topic's base plus its seq: one b-tree, and each topic grows at an end of its own.
constexpr std::int64_t seqs_per_topic = std::int64_t{1} << 42;
constexpr std::int64_t base_of(TopicKey topic) { return topic.value * seqs_per_topic; }

// Reads the columns seq, id, time, name, dataset, schema, subject and body.
StoredEvent read_event(catalog::Query& row);

// Whether a page whose bodies hold this much takes no further event.
bool is_page_full(std::size_t body_bytes);

}  // namespace tablecast::events
