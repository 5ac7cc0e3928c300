// The one Python process through which the server reaches a Ray cluster. It carries many calls at once, each under an
// id: see "On Ray" in docs/worker-protocol.md. When it dies, Ray ends its tasks, and the next call starts another.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/json.h"
#include "base/mutex.h"
#include "base/process.h"
#include "model/run_log.h"
#include "workers/time_limit.h"

namespace tablecast::run {

class RayDriver {
 public:
  // Starts it in the background, so that a cluster that is down does not keep the server from starting.
  explicit RayDriver(Command command);

  // The reply to `task`. Thread-safe, and throws as an Executor does.
  std::string exchange(Json task, RunLog& log, TimeLimit& time);

 private:
  struct Pending {
    RunLog* log = nullptr;
    bool has_started = false;
    std::optional<std::string> reply;
    std::optional<Error> fault;

    bool has_ended() const { return reply || fault; }
  };

  void post(const Json& message) REQUIRES(mutex_);
  void keep_running(const std::stop_token& stop);
  std::string serve(const std::stop_token& stop);  // Until the process ends. Says why it did.
  void take_messages(std::string& received);
  void dispatch(const JsonObject& message);

  const Command command_;
  const Descriptor wake_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::int64_t, Pending*> pending_ GUARDED_BY(mutex_);
  std::int64_t last_id_ GUARDED_BY(mutex_) = 0;
  std::string unsent_ GUARDED_BY(mutex_);

  std::jthread thread_;  // Starts the process too, since the kernel ties that one's life to it.
};

}  // namespace tablecast::run
