// This process's environment variables.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tablecast {

// An empty one counts as unset.
std::optional<std::string> variable(const char* name);
// Each as "NAME=value".
std::vector<std::string> all_variables();

}  // namespace tablecast
