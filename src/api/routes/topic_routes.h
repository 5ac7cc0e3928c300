#pragma once

#include "api/http/router.h"
#include "engine/engine.h"
#include "events/topics.h"

namespace tablecast::api {

void add_topic_routes(Router& router, engine::Engine& engine, events::Topics& topics);

}  // namespace tablecast::api
