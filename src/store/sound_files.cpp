#include "store/sound_files.h"

#include <cerrno>

#include <sys/stat.h>

#include "base/error.h"
#include "store/parquet/checksum.h"

namespace tablecast::store {
namespace {

constexpr std::int64_t least_remembered_bytes = 64 << 10;  // A smaller file takes no longer to read than to look up.
constexpr std::size_t most_remembered = 100'000;

[[noreturn]] void refuse(const Path& path, std::string_view problem) {
  fail(Code::invalid,
       "The store's file {} is {}. Copy it from a backup. To see what it affects: tablecast server verify",
       path.filename().string(), problem);
}

}  // namespace

SoundFiles::Stamp SoundFiles::stamp_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  if (errno == ENOENT) refuse(path, "missing");
  fail_with_errno("Cannot read " + path.string());
}

void SoundFiles::check(const Path& path, const DataFile& file) {
  const Stamp stamp = stamp_of(path);
  if (const Lock lock(mutex_); checked_.contains(file.uri) && checked_.at(file.uri) == stamp) return;
  if (!checksum_of(path).matches(file)) refuse(path, "damaged");
  remember(path, stamp);
}

void SoundFiles::trust(const Path& path) { remember(path, stamp_of(path)); }

void SoundFiles::remember(const Path& path, const Stamp& stamp) {
  if (std::get<0>(stamp) < least_remembered_bytes) return;
  const Lock lock(mutex_);
  if (checked_.size() >= most_remembered) checked_.clear();
  checked_[path.filename()] = stamp;
}

}  // namespace tablecast::store
