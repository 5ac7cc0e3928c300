// tablecast.yaml, at the top of a project folder.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace tablecast::cli {

// Its `spec` as the server takes it, or null if there is no such file. Errors name the line.
Json read_project_file(const Path& project);

}  // namespace tablecast::cli
