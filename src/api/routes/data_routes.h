// The routes of docs/data-api.md, under /data/{project}/{dataset}.
#pragma once

#include "api/http/router.h"
#include "dataset/service/datasets.h"

namespace tablecast::api {

void add_data_routes(Router& router, dataset::Datasets& datasets);

}  // namespace tablecast::api
