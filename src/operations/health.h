#pragma once

#include <string>
#include <vector>

namespace tablecast::engine {
class Engine;
}

namespace tablecast::operations {

// What keeps the server from committing runs, if anything. Anyone may ask, so these name no path, project or error. It
// does not return while the scheduler or the catalog is stuck.
std::vector<std::string> health_problems(engine::Engine& engine);

}  // namespace tablecast::operations
