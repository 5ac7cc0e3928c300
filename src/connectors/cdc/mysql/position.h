#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/cdc/mysql/gtid_set.h"

namespace tablecast::connect::mysql {

// A place in the log, between transactions.
struct Position {
  struct Followed {
    std::string name;     // A short_name().
    std::string choices;  // Their stamp.
    // Short hashes of column names that have gone out of use. A copy may still hold values under them.
    std::string lost_names;
    // The excluded columns, and the names that their values have moved to.
    std::set<std::string> hidden;
  };

  GtidSet gtids;
  // By the source's clock, in microseconds. None of `gtids` committed later, so a transaction that did is another one
  // under the same id: the log was reset.
  std::int64_t time = 0;
  std::string server;              // The one that it was last read from.
  std::vector<Followed> tables;    // By slot.
  std::set<std::string> prepared;  // A short_name() for each open XA transaction that changed none of those tables.

  // Throws `diverged` for another feed's.
  static Position parse(std::string_view text);
  std::string text() const;
};

std::string short_name(std::string_view name);

}  // namespace tablecast::connect::mysql
