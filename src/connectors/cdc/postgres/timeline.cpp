#include "connectors/cdc/postgres/timeline.h"

#include <algorithm>

#include "base/text.h"

namespace tablecast::connect::postgres {

Timelines read_timelines(FeedClient& replication) {
  const auto present = parse_integer(replication.select("IDENTIFY_SYSTEM").at(0).at(1)).value();
  if (present == 1) return {{present, 0}};
  const auto history = replication.select(formatted("TIMELINE_HISTORY {}", present)).at(0).at(1);
  Timelines timelines;
  Lsn start = 0;
  // Each line has a timeline, where it was left, and why.
  for (const auto line : split(history, "\n")) {
    const auto fields = split(trim(line), "\t");
    const auto id = fields.size() < 2 ? std::nullopt : parse_integer(fields[0]);
    if (!id) continue;
    timelines.push_back({*id, start});
    start = parse_lsn(fields[1]);
  }
  timelines.push_back({present, start});
  return timelines;
}

void check_descent(const Timelines& server, Timeline timeline, Lsn lsn) {
  if (timeline.id == 0 || timeline == server.back()) return;
  const auto found = std::ranges::find(server, timeline);
  if (found == server.end()) {
    fail(Code::diverged,
         "The stream was following timeline {}, from which this server's log does not descend. It may be a former "
         "primary, or another standby that was promoted",
         timeline.id);
  }
  if (const auto end = std::next(found)->start; lsn > end) {
    fail(Code::diverged,
         "This server was promoted or restored at {}, and the stream had read up to {}, so it may have changes that "
         "the database has lost. To keep a stream behind a standby, name the standby's slot in the primary's "
         "synchronized_standby_slots",
         lsn_text(end), lsn_text(lsn));
  }
}

}  // namespace tablecast::connect::postgres
