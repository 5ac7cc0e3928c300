// The routes of docs/data-api.md, under /data/{project}/{dataset}.
#pragma once

#include "api/router.h"
#include "dataset/datasets.h"

namespace tablecast::api {

void add_data_routes(Router& router, dataset::Datasets& datasets);

}  // namespace tablecast::api
