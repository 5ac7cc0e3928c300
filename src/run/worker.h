// One Python process, and the framing of docs/worker-protocol.md.
#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/process.h"
#include "run/run_log.h"

namespace tablecast::run {

struct WorkerSettings {
  Path python;
  Path package_folder;             // Holds the `tablecast` package.
  std::optional<SystemUser> user;  // If not the server's own.
  std::int64_t memory_bytes = 0;
  int warm = 2;  // Kept running even when idle.
  int most = 16;
};

class Worker {
 public:
  // Starts the process, which lives no longer than the calling thread.
  Worker(const WorkerSettings& settings, const Path& folder);

  void wait_until_ready(const std::stop_token& stop);

  // Copies what the worker prints meanwhile to `log`. After a throw the process is gone: `unavailable` if it died,
  // `user_code` if it passed its memory limit, and `canceled` on `stop`.
  std::string exchange(std::string_view request, RunLog& log, const std::stop_token& stop);

  // False once it has died, or kept so much memory that the next run would pay for it.
  bool is_reusable() const;

 private:
  std::string receive(std::string unsent, RunLog& log, const std::stop_token& stop);
  void copy_output(RunLog& log) const;
  void check_health(RunLog& log, bool has_hung_up);

  std::int64_t memory_bytes_;
  Descriptor channel_;
  Descriptor output_;
  Descriptor wake_;
  std::optional<ChildProcess> process_;
};

}  // namespace tablecast::run
