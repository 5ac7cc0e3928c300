#pragma once

#include <memory>

#include "connect/change_feed.h"

namespace tablecast::connect {

std::unique_ptr<ChangeFeed> make_kafka_feed(const JsonObject& options);

}  // namespace tablecast::connect
