// Runs python/tablecast/worker/install.py, with no more rights than a worker: a package's build is a user's code.
#pragma once

#include <stop_token>
#include <string>

#include "workers/worker.h"

namespace tablecast::run {

// Text that changes when the workers' Python or Polars does, which outdates every environment.
std::string describe_python(const WorkerSettings& settings, const Path& scratch, const std::stop_token& stop);

// Installs the requirements.txt in `root`/`folder`. `environment` appears whole and durable, or not at all. Throws
// `user_code` with pip's cause, and `canceled` on `stop`.
void install_environment(const WorkerSettings& settings, const Path& scratch, const Path& root,
                         const std::string& folder, const Path& environment, const std::stop_token& stop);

}  // namespace tablecast::run
