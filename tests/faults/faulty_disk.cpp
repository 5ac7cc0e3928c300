// A disk that tests can make fail, preloaded into the server so that SQLite's and Arrow's calls meet it too.
//
// It covers the folder FAULTY_DISK_ROOT. With FAULTY_DISK_JOURNAL it records what each sync makes durable, from which
// tests/support/power_cuts.py rebuilds the folder as a power cut before any one of them would leave it. While the file
// FAULTY_DISK_FAULT holds "ERRNO COUNT", calls after the next COUNT fail with that error. With FAULTY_DISK_SYNCED, what
// the folder holds at the start counts as durable.
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = 4096;

const char* setting(const char* name) {
  if (std::string_view(program_invocation_short_name) != "tablecastd") return nullptr;
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
}

std::string link_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

// Empty unless the file is on this disk.
std::string covered_path(int descriptor) {
  static const char* const root = setting("FAULTY_DISK_ROOT");
  std::error_code unreadable;
  const auto path = fs::read_symlink(link_of(descriptor), unreadable).string();
  return root != nullptr && path.starts_with(root) ? path : "";
}

// Also held for a rename: a listing that overlapped one could show the file under neither name, as no disk would.
std::mutex& recording() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

class Journal {
 public:
  explicit Journal(const char* path) : file_(std::fopen(path, "we")), root_(setting("FAULTY_DISK_ROOT")) {}

  void record_sync(int descriptor, const std::string& path) {
    const std::lock_guard lock(recording());
    record_tree(root_);
    record("cut", nodes_.at(hold(root_)).number, 0, path);
    if (const auto inode = hold(link_of(descriptor)); nodes_.at(inode).is_folder) {
      record("synced_names", nodes_.at(inode).number, 0, names_in(link_of(descriptor)));
    } else {
      record_content(nodes_.at(inode));
    }
    std::fflush(file_);
  }

  void record_as_synced(const fs::path& path) {
    const auto inode = hold(path);
    if (inode == 0) return;
    if (!nodes_.at(inode).is_folder) return record_content(nodes_.at(inode));
    record("synced_names", nodes_.at(inode).number, 0, names_in(path));
    for (const auto& entry : fs::directory_iterator(path)) record_as_synced(entry.path());
  }

 private:
  struct Node {
    std::size_t number = 0;
    bool is_folder = false;
    int descriptor = -1;  // Never closed: that would drop SQLite's locks, and free the inode's number for another file.
    std::string recorded;
  };

  // Zero for what is gone, or neither a file nor a folder.
  ino_t hold(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))) return 0;
    if (nodes_.contains(status.st_ino)) return status.st_ino;
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (::fstat(descriptor, &status) != 0) return 0;
    nodes_.try_emplace(status.st_ino, nodes_.size() + 1, S_ISDIR(status.st_mode), descriptor);
    return status.st_ino;
  }

  std::string names_in(const fs::path& folder) {
    std::string names;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator(); entry.increment(gone)) {
      const auto inode = hold(entry->path());
      if (inode == 0) continue;
      const Node& node = nodes_.at(inode);
      names +=
          (node.is_folder ? "d" : "f") + std::to_string(node.number) + " " + entry->path().filename().string() + "/";
    }
    return names;
  }

  void record_tree(const fs::path& folder) {
    const auto inode = hold(folder);
    if (inode == 0 || !nodes_.at(inode).is_folder) return;
    if (auto names = names_in(folder); names != nodes_.at(inode).recorded) {
      record("names", nodes_.at(inode).number, 0, names);
      nodes_.at(inode).recorded = std::move(names);
    }
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator(); entry.increment(gone)) {
      record_tree(entry->path());
    }
  }

  void record_content(Node& node) {
    std::string content;
    std::array<char, block_bytes> buffer;
    while (true) {
      const auto count = ::syscall(SYS_pread64, node.descriptor, buffer.data(), buffer.size(), content.size());
      if (count <= 0) break;
      const std::string_view block(buffer.data(), count);
      if (content.size() > node.recorded.size() || node.recorded.compare(content.size(), block.size(), block) != 0) {
        record("block", node.number, content.size(), block);
      }
      content += block;
    }
    record("size", node.number, content.size(), "");
    node.recorded = std::move(content);
  }

  void record(const char* kind, std::size_t node, std::size_t offset, std::string_view bytes) {
    std::fprintf(file_, "%s %zu %zu %zu\n", kind, node, offset, bytes.size());
    std::fwrite(bytes.begin(), 1, bytes.size(), file_);
  }

  std::FILE* file_;
  fs::path root_;
  std::map<ino_t, Node> nodes_;
};

// Sets errno if the call is to fail. A full disk can still be read.
bool fails(int descriptor, bool only_reads = false) {
  static const char* const fault = setting("FAULTY_DISK_FAULT");
  static std::atomic<long> calls;
  if (fault == nullptr) return false;
  const int file = ::open(fault, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    calls = 0;
    return false;
  }
  std::array<char, 32> text{};
  ::syscall(SYS_read, file, text.data(), text.size() - 1);
  ::close(file);
  char* rest = nullptr;
  const auto error = static_cast<int>(std::strtol(text.data(), &rest, 10));
  if (error == 0 || (only_reads && error == ENOSPC) || covered_path(descriptor).empty()) return false;
  if (++calls <= std::strtol(rest, nullptr, 10)) return false;
  errno = error;
  return true;
}

// Null if there is none. It outlives the threads that sync as the server exits.
Journal* journal() {
  static const char* const path = setting("FAULTY_DISK_JOURNAL");
  static auto* const journal = path != nullptr ? new Journal(path) : nullptr;
  return journal;
}

__attribute__((constructor)) void record_start() {
  if (setting("FAULTY_DISK_SYNCED") != nullptr) journal()->record_as_synced(setting("FAULTY_DISK_ROOT"));
}

int sync_file(int descriptor) {
  if (fails(descriptor)) return -1;
  if (const auto path = covered_path(descriptor); !path.empty() && journal() != nullptr) {
    journal()->record_sync(descriptor, path);
  }
  return static_cast<int>(::syscall(SYS_fsync, descriptor));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int fsync(int descriptor) { return sync_file(descriptor); }
int fdatasync(int descriptor) { return sync_file(descriptor); }

int rename(const char* from, const char* to) noexcept {
  const std::lock_guard lock(recording());
  return ::renameat(AT_FDCWD, from, AT_FDCWD, to);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return fails(descriptor) ? -1 : ::syscall(SYS_write, descriptor, bytes, count);
}
ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off_t offset) {
  return fails(descriptor) ? -1 : ::syscall(SYS_pwrite64, descriptor, bytes, count, offset);
}
ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  return pwrite64(descriptor, bytes, count, offset);
}

ssize_t read(int descriptor, void* bytes, size_t count) {
  return fails(descriptor, true) ? -1 : ::syscall(SYS_read, descriptor, bytes, count);
}
ssize_t pread64(int descriptor, void* bytes, size_t count, off_t offset) {
  return fails(descriptor, true) ? -1 : ::syscall(SYS_pread64, descriptor, bytes, count, offset);
}
ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  return pread64(descriptor, bytes, count, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
