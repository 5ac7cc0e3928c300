// Unpacks each registered version of users' code into a folder, for workers to import.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/files.h"
#include "base/mutex.h"

namespace tablecast::workers {

// Thread-safe.
class CodeCache {
 public:
  // Its folder stays while it is held.
  using Root = std::shared_ptr<const Path>;

  // Nothing is synced, so `folder` must start empty.
  explicit CodeCache(Path folder) : folder_(std::move(folder)) {}

  // Calls `archive` only if the version is not unpacked yet.
  Root root(const std::string& hash, const std::function<std::string()>& archive);
  void remove_all_but(const std::set<std::string>& hashes);

 private:
  Root find(const std::string& hash);

  Path folder_;
  Mutex unpacking_ ACQUIRED_BEFORE(mutex_);  // Also held to remove.
  Mutex mutex_;
  std::map<std::string, Root> roots_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::workers
