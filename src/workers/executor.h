// Where users' Python runs. An executor only calls it: what comes back is checked, stored and committed by its caller,
// so a call that has been given up can change nothing, however late it ends.
#pragma once

#include <string>

#include "workers/environments.h"
#include "workers/placement.h"
#include "workers/protocol.h"

namespace tablecast::workers {

// Thread-safe. Calls copy what the code prints to `log`, and spend `time` only once a worker has begun. They throw
// `unavailable` if the worker is lost, `user_code` if it passes a limit, and `canceled` once `time` is stopped.
class Executor {
 public:
  virtual ~Executor() = default;

  // Throws `invalid`, naming the option, for what this executor cannot honour.
  virtual void check(const Placement& placement) const = 0;

  // The reply to an inspect_request for `code`, which is unpacked in `root`. A worker's failure names `place`.
  virtual std::string inspect(const CodeSource& code, const Path& root, const std::string& request,
                              std::string_view place, RunLog& log, TimeLimit& time) = 0;

  virtual Reply run(const CodeSource& code, const Call& call, const Placement& placement, RunLog& log,
                    TimeLimit& time) = 0;
};

}  // namespace tablecast::workers
