// A promoted standby keeps its primary's identity, but from some point on it writes another log, with the same LSNs.
#pragma once

#include <cstdint>
#include <vector>

#include "connectors/cdc/postgres/slot.h"

namespace tablecast::connect::postgres {

struct Timeline {
  std::int64_t id = 0;  // Zero if it is not known.
  Lsn start = 0;        // Two standbys that are promoted apart may both take the same id.
  bool operator==(const Timeline&) const = default;
};

// Those that led to the server's log, oldest first. The last is the present one.
using Timelines = std::vector<Timeline>;

Timelines read_timelines(FeedClient& replication);
// Throws `diverged` unless the server's log has all that `timeline` had before `lsn`.
void check_descent(const Timelines& server, Timeline timeline, Lsn lsn);

}  // namespace tablecast::connect::postgres
