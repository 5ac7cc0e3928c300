// Lends each attempt a temporary folder. One that is left empty serves again, as making and removing one costs a tenth
// of a small run.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/files.h"
#include "base/mutex.h"

namespace tablecast::run {

// Thread-safe. It must outlive its leases.
class ScratchPool {
 public:
  using Lease = std::unique_ptr<const ScratchFolder, std::function<void(const ScratchFolder*)>>;

  explicit ScratchPool(Path parent) : parent_(std::move(parent)) {}

  // An empty folder. Whatever is in it when the lease ends is removed.
  Lease take();

 private:
  void give_back(std::unique_ptr<const ScratchFolder> folder);

  Path parent_;
  Mutex mutex_;
  std::vector<std::unique_ptr<const ScratchFolder>> idle_ GUARDED_BY(mutex_);  // Never more than were in use at once.
};

}  // namespace tablecast::run
