#pragma once

#include <string>

#include "connect/postgres/feed/tables.h"

namespace tablecast::connect::postgres {

// Loads every table as an exported snapshot has it. Throws `unavailable` if DDL got in between.
void load_snapshot(const Session& session, FeedClient& client, const std::string& snapshot, const FeedOptions& options,
                   const Tables& tables, ChangeSink& sink);

}  // namespace tablecast::connect::postgres
