// Code versions unpacked into folders, for workers to import.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "base/files.h"

namespace tablecast::run {

class CodeCache {
 public:
  // Nothing is synced, so `folder` must start empty.
  explicit CodeCache(Path folder) : folder_(std::move(folder)) {}

  // Calls `archive` only if the version is not unpacked yet. Thread-safe.
  Path root(const std::string& hash, const std::function<std::string()>& archive);

 private:
  Path folder_;
  std::mutex unpacking_;
};

}  // namespace tablecast::run
