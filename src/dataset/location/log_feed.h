// The feed of a location on a database server. While the pool captures it reads the database's log, through the feed
// that stream publishers use, and otherwise the outbox.
//
// It never lets that feed take a snapshot in its stride, which would pass over changes that still need their events. It
// takes the snapshot aside, hands over the log up to that very point, and only then loads the tables.
#pragma once

#include <memory>
#include <string_view>

#include "connect/change_feed.h"

namespace tablecast::dataset {

class LinkPool;

std::shared_ptr<const connect::ChangeFeed> log_feed(std::shared_ptr<LinkPool> pool);

// These two hold for a pool of any kind.
void check_log(LinkPool& pool);
// Whether a feed at this position is sure to give each write that is made from now on.
bool hears_writes(const LinkPool& pool, std::string_view position);

}  // namespace tablecast::dataset
