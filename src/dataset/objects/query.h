// Objects::query.
//
// Filter and SortOrder decide the answer. The database only narrows and orders the rows where it is known to agree.
#pragma once

#include "dataset/location/link_pool.h"
#include "dataset/objects/objects.h"

namespace tablecast::dataset {

ObjectPage run_query(LinkPool& pool, const ObjectQuery& query);

}  // namespace tablecast::dataset
