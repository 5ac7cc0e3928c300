// Counts HTTP requests: those in progress, which a stopping server waits for while it refuses new ones (*draining*),
// and those answered, for the metrics.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>

#include "api/http/router.h"
#include "base/mutex.h"
#include "operations/exposition.h"

namespace tablecast::api {

// Thread-safe.
class Traffic {
 public:
  // A request is in progress for as long as this lives.
  struct InFlight {
    explicit InFlight(Traffic& traffic) : traffic(traffic) { ++traffic.open_; }
    InFlight(const InFlight&) = delete;
    InFlight& operator=(const InFlight&) = delete;
    ~InFlight() { --traffic.open_; }

    Traffic& traffic;
    const std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  };

  // Throws `unavailable` while the server drains, unless the route only reports on it.
  void admit(const Router::Route& route) const;
  // `route` is null if none matched. A reply that streams keeps `in_flight` until it ends.
  void record(std::shared_ptr<InFlight> in_flight, const Router::Route* route, const Request& request,
              Response& response);

  void start_draining() { is_draining_ = true; }
  bool is_draining() const { return is_draining_; }
  bool is_idle() const { return open_ == 0; }

  void add_metrics(operations::Exposition& out) const;

 private:
  struct Tally {
    std::map<int, std::int64_t> statuses;
    engine::Durations durations;
  };

  std::atomic<int> open_ = 0;
  std::atomic<bool> is_draining_ = false;
  mutable Mutex mutex_;
  std::map<const Router::Route*, Tally> tallies_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::api
