#include "run/code_cache.h"

#include "model/code.h"

namespace tablecast::run {

Path CodeCache::root(const std::string& hash, const std::function<std::string()>& archive) {
  Path root = folder_ / hash;
  if (std::filesystem::exists(root)) return root;
  const std::lock_guard lock(unpacking_);
  if (std::filesystem::exists(root)) return root;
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
  std::filesystem::rename(partial.path(), root);
  return root;
}

}  // namespace tablecast::run
