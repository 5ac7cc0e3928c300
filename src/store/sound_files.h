// Keeps damaged files from being read. Polars and DuckDB would take a changed byte for data, so a file is compared with
// its checksum before any reader gets it. A large one is read again only once the file system says that it was touched.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <unordered_map>

#include "base/files.h"
#include "base/mutex.h"
#include "model/scan.h"

namespace tablecast::store {

// Thread-safe.
class SoundFiles {
 public:
  // `file` is as the catalog has it. Throws `invalid` if the one at `path` differs, or is missing.
  void check(const Path& path, const DataFile& file);
  // For a file whose checksum has just been computed.
  void trust(const Path& path);

 private:
  using Stamp = std::tuple<std::int64_t, std::int64_t, std::int64_t>;  // Size, and the time of the last change.

  static Stamp stamp_of(const Path& path);
  void remember(const Path& path, const Stamp& stamp);

  Mutex mutex_;
  std::unordered_map<std::string, Stamp> checked_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::store
