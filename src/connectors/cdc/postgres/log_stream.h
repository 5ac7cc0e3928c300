// The replication protocol: reads a slot, and tells the server how far it may forget.
#pragma once

#include "connectors/cdc/postgres/start.h"

namespace tablecast::connect::postgres {

// Returns only with `until_caught_up`, which must be set to read up to a reload.
void stream_log(FeedClient& client, const FeedOptions& options, const Started& started, bool until_caught_up,
                ChangeSink& sink);

}  // namespace tablecast::connect::postgres
