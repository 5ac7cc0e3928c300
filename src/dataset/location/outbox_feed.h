// The feed that reads a location's changes from its outbox table, and deletes them there once they are durable
// elsewhere.
//
// Its position is "<epoch>:<stamp>:<count of objects>:<number of the last entry given>". The epoch and the stamp show
// when the database has been restored from a backup, and every table must be loaded again.
#pragma once

#include <memory>

#include "connect/change_feed.h"

namespace tablecast::dataset {

class LinkPool;

std::shared_ptr<const connect::ChangeFeed> outbox_feed(std::shared_ptr<LinkPool> pool);

}  // namespace tablecast::dataset
