#include "store/file_cache.h"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "store/parquet/checksum.h"
#include "store/store.h"

namespace tablecast::store {
namespace {

// Keeps the order of use for the next start. False if there is no such file.
bool touch(const Path& path) { return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }

}  // namespace

FileCache::FileCache(Path folder, std::int64_t budget_bytes) : folder_(std::move(folder)), budget_bytes_(budget_bytes) {
  std::vector<std::pair<std::filesystem::file_time_type, Path>> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().extension() == ".part") std::filesystem::remove(entry);
    if (is_file_name(entry.path().filename().string())) found.emplace_back(entry.last_write_time(), entry);
  }
  std::ranges::sort(found);
  for (const auto& [time, path] : found) add_idle(path.filename(), static_cast<std::int64_t>(file_size(path)), false);
  trim();
}

bool FileCache::has(const std::string& name) const {
  const Lock lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() && !found->second.is_busy;
}

LocalFile FileCache::get(const DataFile& file, const std::function<void(const Path&)>& download,
                         const std::stop_token& stop) {
  // Declared before the lock, which its release takes.
  LocalFile local{path_of(file.uri)};
  Lock lock(mutex_);
  const auto [found, is_new] = entries_.try_emplace(file.uri);
  Entry& entry = found->second;
  if (entry.users++ == 0 && !is_new) idle_.erase(entry.age);
  local.hold = {nullptr, [cache = shared_from_this(), name = file.uri](const void*) { cache->release(name); }};
  const auto charge = [&](std::int64_t bytes) REQUIRES(mutex_) {
    bytes_ += std::max<std::int64_t>(bytes - entry.bytes, 0);
    entry.bytes = std::max(entry.bytes, bytes);
    trim();
  };
  charge(file.bytes);
  if (!settled_.wait(lock, stop, [&]() REQUIRES(mutex_) { return !entry.is_busy; })) fail(Code::canceled, "Stopped");
  const bool exists = touch(local.path);
  if (exists && entry.is_checked) return local;

  entry.is_checked = false;
  entry.is_busy = true;
  lock.unlock();
  const auto settle = [&](bool is_sound) REQUIRES(mutex_) {
    entry.is_busy = false;
    entry.is_checked = is_sound;
    settled_.notify_all();
  };
  const Path part = path_of(file.uri + ".part");
  try {
    if (!exists || !checksum_of(local.path).matches(file)) {
      ::unlink(local.path.c_str());
      download(part);
      if (::rename(part.c_str(), local.path.c_str()) != 0) fail_with_errno("Cannot write " + local.path.string());
    }
  } catch (const std::exception&) {
    ::unlink(part.c_str());
    const Lock again(mutex_);
    settle(false);
    throw;
  }
  std::error_code gone;
  const auto bytes = file_size(local.path, gone);
  lock.lock();
  if (!gone) charge(static_cast<std::int64_t>(bytes));  // A rebuilt file can be the larger.
  settle(true);
  ranged_bytes_.erase(file.uri);
  return local;
}

void FileCache::put(const DataFile& file, const Path& from) {
  if (file.bytes > budget_bytes_ || ::rename(from.c_str(), path_of(file.uri).c_str()) != 0) return;
  const Lock lock(mutex_);
  add_idle(file.uri, file.bytes, true);
  trim();
}

void FileCache::remove(const std::string& name) {
  const Lock lock(mutex_);
  ranged_bytes_.erase(name);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.users > 0) return;
  idle_.erase(found->second.age);
  drop(found);
}

void FileCache::clear() {
  const Lock lock(mutex_);
  for (; !idle_.empty(); idle_.pop_front()) drop(entries_.find(idle_.front()));
}

void FileCache::count_ranged_read(const std::string& name, std::int64_t bytes) {
  constexpr std::size_t most_counted = 10'000;
  const Lock lock(mutex_);
  if (ranged_bytes_.size() >= most_counted) ranged_bytes_.clear();
  ranged_bytes_[name] += bytes;
}

bool FileCache::is_worth_copying(const DataFile& file) const {
  const Lock lock(mutex_);
  const auto found = ranged_bytes_.find(file.uri);
  return found != ranged_bytes_.end() && found->second >= file.bytes && file.bytes <= budget_bytes_;
}

void FileCache::add_idle(const std::string& name, std::int64_t bytes, bool is_checked) {
  entries_[name] = {.bytes = bytes, .is_checked = is_checked, .age = idle_.insert(idle_.end(), name)};
  bytes_ += bytes;
}

void FileCache::release(const std::string& name) {
  const Lock lock(mutex_);
  const auto found = entries_.find(name);
  Entry& entry = found->second;
  if (--entry.users > 0) return;
  if (!entry.is_checked || entry.bytes > budget_bytes_) return drop(found);
  entry.age = idle_.insert(idle_.end(), name);
  trim();
}

void FileCache::drop(Entries::iterator entry) {
  ::unlink(path_of(entry->first).c_str());
  bytes_ -= entry->second.bytes;
  entries_.erase(entry);
}

void FileCache::trim() {
  for (; bytes_ > budget_bytes_ && !idle_.empty(); idle_.pop_front()) drop(entries_.find(idle_.front()));
}

}  // namespace tablecast::store
