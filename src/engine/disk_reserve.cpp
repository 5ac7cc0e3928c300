#include "engine/disk_reserve.h"

#include <algorithm>

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::engine {
namespace {

constexpr std::int64_t mebibyte = limits::mebibyte;
constexpr std::int64_t ballast_bytes = 8 * mebibyte;

}  // namespace

DiskReserve::DiskReserve(const Home& home, std::optional<std::int64_t> bytes) : home_(home), bytes_(bytes) {
  tend_ballast();
}

DiskSpace DiskReserve::space() const {
  struct statvfs disk{};
  // Some file systems give no size. One that has gone shows in the health check.
  if (::statvfs(home_.root.c_str(), &disk) != 0 || disk.f_blocks == 0) return {};
  const auto size = static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize);
  const bool has_inodes = disk.f_files == 0 || disk.f_favail > 0;
  return {size, has_inodes ? static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize) : 0,
          bytes_.value_or(std::clamp(size / 20, 16 * mebibyte, 1024 * mebibyte))};
}

std::optional<std::string> DiskReserve::shortage() const {
  const DiskSpace disk = space();
  if (!disk.is_low()) return std::nullopt;
  return formatted(
      "the server takes no new data, as its disk has {} MiB free and its reserve is {} MiB. Free some space, or set a "
      "retention. To see what takes it: tablecast server status",
      disk.free / mebibyte, disk.reserve / mebibyte);
}

void DiskReserve::check() const {
  if (const auto reason = shortage()) fail(Code::unavailable, "The disk is full: {}", *reason);
}

void DiskReserve::tend_ballast() const {
  const Path path = home_.scratch() / "ballast";
  const DiskSpace disk = space();
  std::error_code ignored;
  if (disk.is_low()) {
    if (disk.free < ballast_bytes) std::filesystem::remove(path, ignored);
  } else if (disk.free > disk.reserve + ballast_bytes && !exists(path, ignored)) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (file && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, ballast_bytes) != 0 && errno != EOPNOTSUPP)
      std::filesystem::remove(path, ignored);  // So that it is tried again.
  }
}

}  // namespace tablecast::engine
