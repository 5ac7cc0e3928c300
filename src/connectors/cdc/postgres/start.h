// What a feed does before it reads the log: checks the server, sets up the publication and the replication slot, and
// copies the tables that need a snapshot.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "connectors/cdc/postgres/position.h"

namespace tablecast::connect::postgres {

// New snapshots of some tables, as after DDL. They wait until the log has been read up to the moment that they show.
struct Reload {
  Lsn lsn = 0;
  StaleSlots stale;
  std::vector<FeedTable> described;  // By slot.
  std::map<std::size_t, Scan> rows;
  std::map<Oid, std::size_t> replaced;  // The slots of tables whose names have passed to others.
};

struct Started {
  std::unique_ptr<FeedClient> replication;
  Tables tables;
  Position position;
  std::optional<Reload> reload;
  std::function<void(std::string_view)> warn = [](std::string_view /*warning*/) {};
  // The slots whose log may have an excluded column that has been dropped since, under any name.
  std::set<std::size_t> dropped_excluded;
};

// All that comes before the log. Checks what the feed needs and where it was, and only then changes the database.
// Describes the tables, loads them if that is due, and commits the position from which the slot is to be read. With a
// reload it commits nothing.
Started start_feed(const Session& session, FeedClient& client, const FeedOptions& options, const FeedStart& start,
                   ChangeSink& sink);
// Once the log has been read up to the reload: loads and commits it, and makes ready to read on from there.
void finish_reload(const Session& session, FeedClient& client, Started& started, ChangeSink& sink);

}  // namespace tablecast::connect::postgres
