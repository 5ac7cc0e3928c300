#include "connectors/files/file_writers.h"

#include <cerrno>
#include <csignal>
#include <cstdint>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"

namespace tablecast::connect {
namespace {

namespace fs = std::filesystem;
using FileStatus = struct stat;
using FileSystemStatus = struct statfs;

// These refuse a lease unless their server has granted one, whether or not anyone writes.
bool is_on_network_share(const Descriptor& file) {
  constexpr std::uint32_t nfs = 0x6969;
  constexpr std::uint32_t cifs = 0xFF534D42;
  constexpr std::uint32_t smb2 = 0xFE534D42;
  FileSystemStatus status{};
  if (::fstatfs(file.get(), &status) != 0) return true;
  const auto type = static_cast<std::uint32_t>(status.f_type);
  return type == nfs || type == cifs || type == smb2;
}

// A read lease is refused while the file is open for writing. Nothing if there is no telling.
std::optional<bool> is_refused_a_lease(const Descriptor& file) {
  // A writer that comes while the lease is held would end this process with SIGIO. SIGURG is ignored.
  if (is_on_network_share(file) || ::fcntl(file.get(), F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? std::optional(true) : std::nullopt;
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return false;
}

// Processes and their files come and go meanwhile, so errors mean nothing.
std::vector<Path> entries_of(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

std::set<std::pair<dev_t, ino_t>> search_proc() {
  std::set<std::pair<dev_t, ino_t>> files;
  for (const Path& process : entries_of("/proc")) {
    if (!parse_integer(process.filename().string())) continue;
    for (const Path& link : entries_of(process / "fd")) {
      // The link's own mode says how the file was opened.
      FileStatus status{};
      if (::lstat(link.c_str(), &status) != 0 || (status.st_mode & S_IWUSR) == 0) continue;
      if (::stat(link.c_str(), &status) == 0 && S_ISREG(status.st_mode)) files.emplace(status.st_dev, status.st_ino);
    }
  }
  return files;
}

}  // namespace

bool FileWriters::have_open(const Path& file) {
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  FileStatus status{};
  if (!opened || ::fstat(opened.get(), &status) != 0) return false;  // Reading it will say what is wrong.
  if (const auto is_refused = is_refused_a_lease(opened)) return *is_refused;
  if (!found_in_proc_) found_in_proc_ = search_proc();
  return found_in_proc_->contains({status.st_dev, status.st_ino});
}

}  // namespace tablecast::connect
