// A connection on which the source sends its log, as to a replica. The client library only carries the packets: its own
// decoder changes some of MySQL's values.
#pragma once

#include <optional>
#include <string_view>

#include "connectors/cdc/mysql/gtid_set.h"
#include "db/mysql/client.h"

namespace tablecast::connect::mysql {

class LogStream {
 public:
  // All that is not in `seen`. With `waits` it has no end, and an idle source sends heartbeats.
  LogStream(const Session& session, bool is_mariadb, const GtidSet& seen, bool waits);

  bool starts_with_checksums() const { return starts_with_checksums_; }
  // An event, valid until the next call, or nothing at the end. Throws `diverged` if the source cannot send from there,
  // and `unavailable` if it falls silent.
  std::optional<std::string_view> next();
  // Whether the source has sent more than was read. It may overlook the last few events.
  bool has_more() const;

 private:
  Client client_;
  bool waits_;
  bool starts_with_checksums_ = false;
};

}  // namespace tablecast::connect::mysql
