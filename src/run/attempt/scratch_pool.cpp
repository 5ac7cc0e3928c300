#include "run/attempt/scratch_pool.h"

namespace tablecast::run {

ScratchPool::Lease ScratchPool::take() {
  std::unique_ptr<const ScratchFolder> folder;
  if (const Lock lock(mutex_); !idle_.empty()) {
    folder = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!folder) folder = std::make_unique<const ScratchFolder>(parent_);
  return {folder.release(),
          [this](const ScratchFolder* used) { give_back(std::unique_ptr<const ScratchFolder>(used)); }};
}

void ScratchPool::give_back(std::unique_ptr<const ScratchFolder> folder) {
  if (std::error_code unreadable; !std::filesystem::is_empty(folder->path(), unreadable)) return;
  const Lock lock(mutex_);
  idle_.push_back(std::move(folder));
}

}  // namespace tablecast::run
