#pragma once

#include <string>
#include <vector>

#include "model/scan.h"
#include "query/workspace.h"

namespace tablecast::query {

// Throws `invalid` for a name that the schema lacks.
std::vector<int> key_positions(const Schema& schema, const std::vector<std::string>& keys);

// Throws `invalid`, naming the rows and the value, if a key is null or repeats.
void check_keys(const Scan& scan, const std::vector<std::string>& keys, const Workspace& workspace);

}  // namespace tablecast::query
