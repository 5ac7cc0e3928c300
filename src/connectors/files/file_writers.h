#pragma once

#include <optional>
#include <set>
#include <utility>

#include <sys/types.h>

#include "base/files.h"

namespace tablecast::connect {

// Tells which files a process on this machine has open for writing. Use it for one moment, and from one thread.
//
// The kernel answers for every process, but only to the file's owner or root, and not on a network share. Otherwise
// /proc is searched, which shows the processes of the server's own user.
class FileWriters {
 public:
  bool have_open(const Path& file);

 private:
  std::optional<std::set<std::pair<dev_t, ino_t>>> found_in_proc_;
};

}  // namespace tablecast::connect
