#include "workers/environments.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/error.h"
#include "base/log.h"
#include "workers/installer.h"

namespace tablecast::run {

namespace fs = std::filesystem;

Environments::Environments(WorkerSettings settings, const Home& home)
    : settings_(std::move(settings)),
      folder_(home.root / "environments"),
      scratch_(home.scratch()),
      servers_own_(std::make_shared<WorkerPool>(settings_, scratch_)) {}

std::shared_ptr<WorkerPool> Environments::workers_for(const CodeSource& code, const Path& root, RunLog& log,
                                                      const std::stop_token& stop) {
  const auto wanted = requirements(code);
  if (!wanted) return servers_own_;
  const auto name = at_place(wanted->place(), [&] { return name_of(*wanted, stop); });
  const Path folder = folder_ / name;

  std::list<Warm> ended;  // Declared first, so that its processes are waited for without the lock.
  Lock lock(mutex_);
  const auto is_not_being_installed = [&]() REQUIRES(mutex_) { return !installing_.contains(name); };
  if (!install_ended_.wait(lock, stop, is_not_being_installed)) fail(Code::canceled, "Stopped");
  if (!fs::exists(folder)) {
    if (const auto stale = std::ranges::find(warm_, name, &Warm::name); stale != warm_.end()) {
      ended.splice(ended.end(), warm_, stale);
    }
    installing_.insert(name);
    lock.unlock();
    std::exception_ptr failure;
    try {
      log_info(formatted("Installing {} as the environment {}", wanted->place(), name));
      log.append(formatted("Installing {}\n", wanted->place()));
      at_place(wanted->place(), [&] { install_environment(settings_, scratch_, root, wanted->folder, folder, stop); });
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    installing_.erase(name);
    install_ended_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }
  if (const auto found = std::ranges::find(warm_, name, &Warm::name); found != warm_.end()) {
    warm_.splice(warm_.begin(), warm_, found);
  } else {
    WorkerSettings settings = settings_;
    settings.environment = folder;
    settings.warm = 1;
    warm_.push_front({name, std::make_shared<WorkerPool>(std::move(settings), scratch_)});
  }
  auto pool = warm_.front().pool;
  ended.splice(ended.end(), take_surplus());
  return pool;
}

int Environments::workers() const {
  const Lock lock(mutex_);
  int count = servers_own_->size();
  for (const Warm& warm : warm_) count += warm.pool->size();
  return count;
}

std::optional<Requirements> Environments::requirements(const CodeSource& code) {
  Lock lock(mutex_);
  if (const auto known = requirements_.find(code.hash); known != requirements_.end()) return known->second;
  lock.unlock();
  auto found = requirements_of(from_archive(code.archive()));
  lock.lock();
  return requirements_[code.hash] = std::move(found);
}

std::string Environments::name_of(const Requirements& requirements, const std::stop_token& stop) {
  constexpr std::size_t name_length = 32;
  Lock lock(mutex_);
  if (python_.empty()) {
    lock.unlock();
    auto description = describe_python(settings_, scratch_, stop);
    lock.lock();
    python_ = std::move(description);
  }
  return content_hash(python_ + requirements.hash).substr(0, name_length);
}

// Each pool may grow on its own, so their workers are bounded together as well.
std::list<Environments::Warm> Environments::take_surplus() {
  int workers = 0;
  for (const Warm& warm : warm_) workers += warm.pool->size();
  std::list<Warm> surplus;
  for (auto next = warm_.end(); next != warm_.begin();) {
    if (std::ssize(warm_) <= settings_.warm_environments && workers <= settings_.warm_environments + settings_.most) {
      break;
    }
    if (const auto oldest = std::prev(next); oldest->is_held()) {
      next = oldest;
    } else {
      workers -= oldest->pool->size();
      surplus.splice(surplus.end(), warm_, oldest);
    }
  }
  return surplus;
}

Environments::Removed Environments::remove_unused(const std::vector<CodeSource>& registered,
                                                  const std::stop_token& stop) {
  if (!fs::exists(folder_)) return {};
  std::set<std::string> kept;
  for (const auto& code : registered) {
    if (const auto wanted = requirements(code)) kept.insert(name_of(*wanted, stop));
  }
  Removed removed;
  // Moved first, so that a crash leaves no half of an environment under its name.
  const ScratchFolder bin(scratch_);
  {
    const Lock lock(mutex_);
    kept.insert_range(installing_);
    warm_.remove_if([&](const Warm& warm) { return !warm.is_held() && !kept.contains(warm.name); });
    for (const Warm& warm : warm_) kept.insert(warm.name);
    for (const Path& folder : std::vector<Path>(fs::directory_iterator(folder_), {})) {
      if (kept.contains(folder.filename())) continue;
      fs::rename(folder, bin.path() / folder.filename());
      ++removed.environments;
    }
  }
  sync_path(folder_);
  for (const auto& entry : fs::recursive_directory_iterator(bin.path())) {
    if (fs::is_regular_file(entry.symlink_status())) removed.bytes += static_cast<std::int64_t>(entry.file_size());
  }
  return removed;
}

}  // namespace tablecast::run
