// The present definitions, for any thread, without waiting for the scheduler.
#pragma once

#include <memory>

#include "base/mutex.h"
#include "engine/scheduling/topology.h"

namespace tablecast::engine {

// An edit is published once it has committed, and before it is acknowledged or any run starts under it.
class TopologySource {
 public:
  explicit TopologySource(std::shared_ptr<const Topology> first) : current_(std::move(first)) {}

  std::shared_ptr<const Topology> current() const {
    const Lock lock(mutex_);
    return current_;
  }

  void publish(std::shared_ptr<const Topology> next) {
    const Lock lock(mutex_);
    current_.swap(next);
  }

 private:
  // Held only to copy the pointer. std::atomic<std::shared_ptr> has such a lock too, but spins on it.
  mutable Mutex mutex_;
  std::shared_ptr<const Topology> current_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::engine
