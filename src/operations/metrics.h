// The server's metrics. Work only counts, in memory and under locks that it holds anyway; the rest is read on demand.
#pragma once

#include "base/clock.h"
#include "operations/exposition.h"

namespace tablecast::engine {
class Engine;
}
namespace tablecast::events {
class Topics;
}

namespace tablecast::operations {

// All but those of HTTP.
Exposition collect_metrics(engine::Engine& engine, events::Topics& topics, Timestamp started);

}  // namespace tablecast::operations
