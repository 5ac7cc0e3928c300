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
  std::int64_t copied_files = 0;  // The others were in the backup that this one replaces.
  std::int64_t copied_bytes = 0;
};

// `target` must be absent, empty, or a backup of this data folder, whose sound files are then used again. The new
// backup takes its place whole, durably, or not at all. Refuses to back up damage.
BackupReport back_up(engine::DataFolder& data, events::Topics& topics, const Path& target,
                     const CancelCheck& check_cancel);

// The caller holds the lock of `home`, which must hold nothing else. A failure leaves it so. After a kill it has no
// catalog, so no server starts on it. Unless it `resumes`, its server starts paused.
BackupReport restore(const Home& backup, const Home& home, bool resumes);

Findings verify_backup(const Home& backup);
// Throws `not_found` if there is no such folder, and `invalid` unless it has a sound manifest of a known format.
void check_is_backup(const Home& backup);

Json to_json(const BackupReport& report);

}  // namespace tablecast::operations
