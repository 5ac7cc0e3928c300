#pragma once

#include <chrono>
#include <csignal>

#include "api/http/traffic.h"
#include "engine/engine.h"
#include "events/topics.h"

namespace tablecast::server {

// Takes no new work, and returns once the attempts and requests in progress have ended, or `patience` has, or another
// of `endings` has come. Those signals must be blocked.
void drain(engine::Engine& engine, events::Topics& topics, api::Traffic& traffic, std::chrono::seconds patience,
           const sigset_t& endings);

}  // namespace tablecast::server
