// The feed of a location that keeps an outbox. A position is "<epoch>:<the last entry handed over>".
#pragma once

#include <memory>

#include "connect/change_feed.h"

namespace tablecast::dataset {

class LinkPool;

std::shared_ptr<const connect::ChangeFeed> outbox_feed(std::shared_ptr<LinkPool> pool);

}  // namespace tablecast::dataset
