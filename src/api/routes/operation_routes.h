// The routes of docs/operations.md.
#pragma once

#include "api/http/traffic.h"
#include "operations/failure_topics.h"

namespace tablecast::api {

void add_operation_routes(Router& router, engine::Engine& engine, events::Topics& topics,
                          operations::FailureTopics& failures, Timestamp started);

}  // namespace tablecast::api
