// Any SQLite file as it stood at one moment, on a read-only connection of its own. Its writers go on meanwhile, but
// their write-ahead log grows until the snapshot ends.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"

struct sqlite3;

namespace tablecast::catalog {

// For one thread. Errors hold SQLite's message alone.
class Snapshot {
 public:
  using Row = std::span<const std::string>;  // Each value as text or bytes. Null is empty.

  explicit Snapshot(const Path& file);

  void each(const std::string& query, const std::function<void(Row)>& visit) const;
  // Writes a database that needs no other file beside it. It is not synced. `go_on` is called often, and may throw.
  void copy_to(const Path& target, const std::function<void()>& go_on) const;
  // Reads every page, and throws for the first fault in the file's structure.
  void check_integrity() const;

 private:
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace tablecast::catalog
