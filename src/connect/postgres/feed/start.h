#pragma once

#include <memory>

#include "connect/postgres/feed/position.h"

namespace tablecast::connect::postgres {

struct Started {
  std::unique_ptr<FeedClient> replication;
  Tables tables;
  Position position;
};

// All that comes before the log. Checks what the feed needs and where it was, and only then changes the database.
// Describes the tables, loads them if that is due, and commits the position from which the slot is to be read.
Started start_feed(const Session& session, FeedClient& client, const FeedOptions& options, const FeedStart& start,
                   ChangeSink& sink);

}  // namespace tablecast::connect::postgres
