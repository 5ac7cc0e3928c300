#include "workers/environments.h"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "workers/time_limit.h"
#include "workers/worker_user.h"

namespace tablecast::workers {
namespace {

namespace fs = std::filesystem;

constexpr int install_seconds = 30 * 60;  // LIMIT

// How the server's owner tells pip where packages are.
bool is_for_pip(std::string_view variable) {
  const auto name = to_lower(variable.substr(0, variable.find('=')));
  return name.starts_with("pip_") || name == "http_proxy" || name == "https_proxy" || name == "no_proxy";
}

std::string read_to_end(const Descriptor& output, const ChildProcess& process, const std::stop_token& stop) {
  constexpr int patience_ms = 50;
  RunLog log;
  std::array<char, 4096> buffer{};
  while (!stop.stop_requested()) {
    const bool had_ended = process.has_ended();
    pollfd wait{output.get(), POLLIN, 0};
    const auto count = ::poll(&wait, 1, patience_ms) > 0 ? ::read(output.get(), buffer.data(), buffer.size()) : -1;
    if (count > 0) {
      log.append({buffer.data(), static_cast<std::size_t>(count)});
    } else if (had_ended) {
      return std::string(trim(log.text()));
    }
  }
  fail(Code::canceled, "Stopped");
}

// Runs python/tablecast/worker/install.py, with no more rights than a worker: a package's build is a user's code.
std::string run_script(const WorkerSettings& settings, const Path& folder, const std::vector<std::string>& arguments,
                       const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("Cannot start the installer");
  const Descriptor output(ends[0]);
  const Descriptor their_output(ends[1]);
  Command command = python_command(settings, folder);
  command.arguments.push_back(settings.package_folder / "tablecast/worker/install.py");
  command.arguments.append_range(arguments);
  command.output = their_output.get();
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (is_for_pip(*variable)) command.environment.emplace_back(*variable);
  }

  if (settings.user) give_folder(folder, *settings.user);
  ChildProcess process(command);
  std::string text;
  TimeLimit(install_seconds, stop).spend([&](const std::stop_token& token) {
    text = read_to_end(output, process, token);
  });
  if (const auto ending = process.stop(); ending != "exit code 0") {
    throw Error(Code::user_code, text.empty() ? "The installer ended with " + ending : text);
  }
  return text;
}

// Text that changes when the workers' Python or Polars does, which outdates every environment.
std::string describe_python(const WorkerSettings& settings, const Path& scratch, const std::stop_token& stop) {
  const ScratchFolder work(scratch);
  return run_script(settings, work.path(), {"describe"}, stop);
}

// Installs the requirements.txt in `root`/`folder`. `environment` appears whole and durable, or not at all. Throws
// `user_code` with pip's cause, and `canceled` on `stop`.
void install_environment(const WorkerSettings& settings, const Path& scratch, const Path& root,
                         const std::string& folder, const Path& environment, const std::stop_token& stop) {
  const ScratchFolder work(scratch);
  const Path partial = work.path() / "environment";
  run_script(settings, work.path(), {"build", partial, root, folder, TABLECAST_VERSION}, stop);
  if (settings.user) let_through(work.path(), *settings.user);  // So that what is checked here is what is moved.
  const auto built = open_file(partial, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  // One call, where syncing each of many thousand files would take minutes.
  if (::syncfs(built.get()) != 0) fail_with_errno("Cannot write " + environment.string());
  create_folders(environment.parent_path());
  if (settings.user) let_through(environment.parent_path(), *settings.user);
  publish_files(std::array{Move{partial, environment}});
}

}  // namespace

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

}  // namespace tablecast::workers
