// The feed of changes from a location on PostgreSQL or MySQL. While capture is on, it reads the database's replication
// log, with the same reader that stream publishers use. Otherwise it reads the outbox.
//
// Left to itself, that reader would take a snapshot and go on from there, skipping earlier changes that still need
// their events. So this feed takes the snapshot and puts it aside, gives the log's changes up to the snapshot's
// position, and only then gives the snapshot's tables.
#pragma once

#include <memory>
#include <string_view>

#include "connect/change_feed.h"

namespace tablecast::dataset {

class LinkPool;

std::shared_ptr<const connect::ChangeFeed> log_feed(std::shared_ptr<LinkPool> pool);

// These two hold for a location of any type.
void check_log(LinkPool& pool);
// Whether a feed at this position is sure to give each write that is made from now on.
bool will_see_writes(const LinkPool& pool, std::string_view position);

}  // namespace tablecast::dataset
