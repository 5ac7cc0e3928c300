// How far a feed has read PostgreSQL's log, as the text that is stored with each commit. It also names the database,
// the replication slot and the tables, so that a restart can check that going on from there skips no change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/cdc/postgres/connection.h"
#include "connectors/cdc/postgres/tables.h"

namespace tablecast::connect::postgres {

// A promoted standby keeps its primary's identity, but from some point on it writes another log, with the same LSNs.
// PostgreSQL calls each such branch a timeline.
struct Timeline {
  std::int64_t id = 0;  // Zero if it is not known.
  Lsn start = 0;        // Two standbys that are promoted apart may both take the same id.
  bool operator==(const Timeline&) const = default;
};

// Those that led to the server's log, oldest first. The last is the present one.
using Timelines = std::vector<Timeline>;

Timelines read_timelines(FeedClient& replication);

struct Position {
  struct Followed {
    std::string name_hash;
    std::string id;
    std::string stamp;   // Of its listing.
    std::string layout;  // A fingerprint, or empty.
  };

  Lsn lsn = 0;
  std::string database;
  std::string slot;
  std::vector<Followed> tables;
  Timeline timeline;

  static Position of(Lsn lsn, const std::string& database, const FeedOptions& options, const Tables& tables);
  // Nothing for text that another kind of feed gave out.
  static std::optional<Position> parse(std::string_view text);

  // Its text is its `lsn` in decimal, then this.
  std::string text_after_lsn() const;
};

// The position to go on from. Throws `diverged` if changes would be skipped.
Position resume_point(FeedClient& client, std::string_view text, const FeedOptions& options, const Tables& tables);
// What `old` has on a slot's table. Null for one that is new to the slot, and must be loaded. Throws `diverged` if that
// cannot be, or if its changes may be missing.
const Position::Followed* find_followed(const Position& old, const Position& now, std::size_t slot, const Table& table,
                                        const FeedOptions& options);
// Throws `diverged` if `text` is of this database, but of a log that the server has parted from.
void check_timeline(FeedClient& client, std::string_view text, const Timelines& server);
// Throws `diverged` unless the slot still holds all from `lsn` on.
void check_slot_holds(FeedClient& client, const std::string& name, Lsn lsn);

}  // namespace tablecast::connect::postgres
