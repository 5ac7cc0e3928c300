// Finding one page of a schema's objects, by a filter and in an order.
//
// Our own code decides what matches and what comes first, so the answer is the same on every location. The database
// narrows and orders the rows only where it is known to agree.
#pragma once

#include "dataset/location/link_pool.h"
#include "dataset/objects/objects.h"

namespace tablecast::dataset {

ObjectPage run_query(LinkPool& pool, const ObjectQuery& query);

}  // namespace tablecast::dataset
