#pragma once

#include "connect/connector.h"
#include "model/scan.h"

namespace tablecast::connect {

// Copies an outside Parquet file into the scratch folder, checking each value, in the store's own types.
Scan read_parquet(const Session& session, const Path& path);

// Copies a frame, with the same columns in the order and the types of `schema`. Throws if a value would change.
Scan recast(const Session& session, const Scan& frame, const Schema& schema);

}  // namespace tablecast::connect
