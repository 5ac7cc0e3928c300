#include "workers/code_cache.h"

#include "model/code.h"

namespace tablecast::workers {

CodeCache::Root CodeCache::find(const std::string& hash) {
  const Lock lock(mutex_);
  const auto found = roots_.find(hash);
  return found == roots_.end() ? nullptr : found->second;
}

CodeCache::Root CodeCache::root(const std::string& hash, const std::function<std::string()>& archive) {
  if (auto known = find(hash)) return known;
  const Lock unpacking(unpacking_);
  if (auto known = find(hash)) return known;
  const ScratchFolder partial(folder_);
  const CodeBundle bundle = from_archive(archive());
  std::filesystem::create_directories(partial.path() / bundle.folder);
  for (const auto& [name, content] : bundle.files) {
    const Path path = partial.path() / name;
    std::filesystem::create_directories(path.parent_path());
    write_file(path, content, 0400);
  }
  // Whatever the umask, as workers may be another user. The folder above keeps everyone else out.
  for (const auto& entry : std::filesystem::recursive_directory_iterator(partial.path())) {
    permissions(entry.path(), static_cast<std::filesystem::perms>(entry.is_directory() ? 0755 : 0444));
  }
  permissions(partial.path(), static_cast<std::filesystem::perms>(0755));
  std::filesystem::rename(partial.path(), folder_ / hash);
  const Lock lock(mutex_);
  return roots_[hash] = std::make_shared<const Path>(folder_ / hash);
}

void CodeCache::remove_all_but(const std::set<std::string>& hashes) {
  const ScratchFolder bin(folder_);  // Emptied without the locks.
  const Lock unpacking(unpacking_);
  const Lock lock(mutex_);
  std::erase_if(roots_, [&](const auto& entry) {
    if (hashes.contains(entry.first) || entry.second.use_count() > 1) return false;
    std::filesystem::rename(*entry.second, bin.path() / entry.first);
    return true;
  });
}

}  // namespace tablecast::workers
