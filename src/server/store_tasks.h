// The tasks behind `server move-store` and `server claim-store`. The caller holds the data folder's lock.
#pragma once

#include "base/json.h"
#include "model/home.h"

namespace tablecast::server {

Json move_store(const Home& home);
Json claim_store(const Home& home);

}  // namespace tablecast::server
