// Gives a SQL transformer a list of versions, such as `@NEW`, as one table.
#pragma once

#include <string>
#include <vector>

#include "sql/protocol.h"

namespace tablecast::run {

// Frames as one table, with every column that any of them has, in the narrowest type that all their rows could fit.
// Throws `invalid` for a column whose types have nothing in common.
sql::SqlInput join_frames(std::string name, std::vector<Scan> frames);

}  // namespace tablecast::run
