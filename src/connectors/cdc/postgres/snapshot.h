#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/cdc/postgres/position.h"

namespace tablecast::connect::postgres {

// The tables of `slots`, as an exported snapshot has them. Throws `unavailable` if DDL got in between `position` and
// that.
std::map<std::size_t, Scan> read_snapshot(const Session& session, FeedClient& client, const std::string& snapshot,
                                          const FeedOptions& options, const Tables& tables, Position& position,
                                          const std::vector<std::size_t>& slots);

}  // namespace tablecast::connect::postgres
