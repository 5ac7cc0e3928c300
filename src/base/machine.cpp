#include "base/machine.h"

#include <algorithm>

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace tablecast {
namespace {

std::string text_if_readable(const Path& path) { return ::access(path.c_str(), R_OK) == 0 ? read_file(path) : ""; }

}  // namespace

std::int64_t machine_memory_bytes() {
  std::int64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  const auto groups = text_if_readable("/proc/self/cgroup");
  for (const auto line : split(groups, "\n")) {
    // "0::/path" in version 2, and "4:memory:/path" in version 1.
    const bool is_unified = line.starts_with("0::/");
    if (!is_unified && !line.contains(":memory:/")) continue;
    const Path root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    // A parent's limit binds too, and a container may see its own group as the root.
    for (Path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      const auto limit = text_if_readable(root / group / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      bytes = std::min(bytes, parse_integer(trim(limit)).value_or(bytes));
      if (!group.has_relative_path()) break;
    }
  }
  return bytes;
}

}  // namespace tablecast
