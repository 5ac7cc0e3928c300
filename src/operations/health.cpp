#include "operations/health.h"

#include <sys/statvfs.h>

#include "base/limits.h"
#include "engine/engine.h"

namespace tablecast::operations {
namespace {

constexpr std::size_t least_free_bytes = 64 * limits::mebibyte;  // LIMIT

}  // namespace

std::vector<std::string> health_problems(engine::Engine& engine) {
  std::vector<std::string> problems;
  const Home& home = engine.home();
  engine.topology();
  try {
    engine.catalog().database.value<FolderId>("SELECT id FROM folder");
  } catch (const Error&) {
    problems.emplace_back("The catalog cannot be read");
  }
  std::error_code unreadable;
  struct statvfs disk{};
  if (!exists(home.catalog(), unreadable) || !exists(home.events(), unreadable) ||
      !exists(home.scratch(), unreadable) || ::statvfs(home.root.c_str(), &disk) != 0) {
    problems.emplace_back("The data folder, or a part of it, has gone");
  } else if ((disk.f_flag & ST_RDONLY) != 0) {
    problems.emplace_back("The data folder is read-only");
  } else if (disk.f_bavail * disk.f_frsize < least_free_bytes || (disk.f_files > 0 && disk.f_favail == 0)) {
    problems.emplace_back("The disk is full");
  }
  // The pool counts a worker from before it starts, and replaces one that ends. Only a failed start leaves it empty.
  if (engine.runner().lacks_workers()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (engine.runner().lacks_workers()) problems.emplace_back("No Python worker can start");
  }
  return problems;
}

}  // namespace tablecast::operations
