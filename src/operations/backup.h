// A backup is a folder laid out as a data folder is, with a manifest. Every byte is checked as it goes in or out.
#pragma once

#include <cstdint>

#include "base/clock.h"
#include "base/json.h"
#include "operations/verify.h"

namespace tablecast::operations {

struct BackupReport {
  Path path;
  Timestamp taken;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
};

// `target` must be absent or empty. It appears whole, durably, or not at all. Refuses to back up damage.
BackupReport back_up(engine::Engine& engine, events::Topics& topics, const Path& target, const GoOn& go_on);

// The caller holds the lock of `home`, which must hold nothing else. A failure leaves it so. After a kill it has no
// catalog, so no server starts on it. Unless it `resumes`, its server starts paused.
BackupReport restore(const Home& backup, const Home& home, bool resumes);

Json to_json(const BackupReport& report);

// Copies files into a new folder, and makes them durable together.
class CheckedCopies {
 public:
  // Returns what is wrong with the original, as read_checked does.
  std::optional<std::string> copy(const DataFile& expected, const std::function<void(const store::ByteTaker&)>& read,
                                  const Path& target, const GoOn& go_on);
  void add(const Path& written);
  // Gives the report's counts.
  BackupReport sync() const;

 private:
  std::vector<Path> files_;
};

}  // namespace tablecast::operations
