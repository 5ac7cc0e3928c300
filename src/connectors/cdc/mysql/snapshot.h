// A copy of the tables at an exact place in the log, taken with no lock that a writer would wait for.
//
// MariaDB tells a snapshot's place. MySQL only brackets it: the snapshot sees all that had committed just before, and
// nothing that was logged just after. The few transactions in between are read from the log, and each row that they
// touch is taken from there instead. FLUSH TABLES WITH READ LOCK would be simpler, but stalls writers behind the
// slowest query, and needs RELOAD.
#pragma once

#include <vector>

#include "connectors/cdc/mysql/feed.h"
#include "connectors/cdc/mysql/server.h"

namespace tablecast::connect::mysql {

struct Snapshot {
  Watch watch;
  Position position;  // Without its tables and server.
  std::vector<Scan> rows;
};

// Of all the options' tables. It is no older than `after`.
Snapshot read_snapshot(Server& server, const MysqlFeedOptions& options, const GtidSet& after = {});

void warn_of_impossible_dates(const Session& session, std::int64_t count);

}  // namespace tablecast::connect::mysql
