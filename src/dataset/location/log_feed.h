// The feed of a location on a database server. While the pool captures it reads the database's log, through the feed
// that stream publishers use, and otherwise the outbox.
//
// It never lets that feed take a snapshot in its stride, which would pass over changes that still need their events. It
// takes the snapshot aside, hands over the log up to that very point, and only then loads the tables.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connect/change_feed.h"
#include "db/table_name.h"

namespace tablecast::dataset {

class LinkPool;

// How one kind of location reads its log. `name` is for what the feed creates in the database.
struct LocationLog {
  // Throws `invalid`, naming each missing setting and grant with the statement that mends it.
  void (*check)(const connect::Session& session, const std::string& name);
  // A feed that takes a snapshot only when it is told to, and hands over no change after the position `until`, if
  // given.
  std::unique_ptr<connect::ChangeFeed> (*feed)(std::vector<connect::sql::TableName> tables, const std::string& name,
                                               const std::string& until);
};

extern const LocationLog postgres_log;
extern const LocationLog mysql_log;

std::shared_ptr<const connect::ChangeFeed> log_feed(std::shared_ptr<LinkPool> pool);

// These two hold for a pool of any kind.
void check_log(LinkPool& pool);
// Whether a feed at this position is sure to give each write that is made from now on.
bool hears_writes(const LinkPool& pool, std::string_view position);

}  // namespace tablecast::dataset
