// The store's part of the tasks on a folder with no server. The caller holds the data folder's lock.
#pragma once

#include "base/json.h"
#include "model/home.h"
#include "operations/verify.h"

namespace tablecast::server {

Json move_store(const Home& home);
Json claim_store(const Home& home);

// Wherever they are. It claims nothing, leaves the cache alone, and needs no sound catalog.
operations::StoredFiles stored_files(const Home& home);

}  // namespace tablecast::server
