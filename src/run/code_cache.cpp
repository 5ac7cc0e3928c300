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
  std::filesystem::rename(partial.path(), root);
  return root;
}

}  // namespace tablecast::run
