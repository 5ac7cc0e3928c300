// Records which of the store's files this process is using, so that garbage collection does not delete them.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/mutex.h"

namespace tablecast {

// Holds its files for as long as any copy of it lives.
using Pin = std::shared_ptr<const std::vector<std::string>>;

// Thread-safe.
class FilePins {
 public:
  Pin pin(std::vector<std::string> names);
  std::set<std::string> pinned() const;

 private:
  mutable Mutex mutex_;
  std::vector<Pin::weak_type> pins_ GUARDED_BY(mutex_);
};

}  // namespace tablecast
