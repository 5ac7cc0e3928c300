#include "workers/local/local_executor.h"

#include <cmath>
#include <thread>

#include "base/limits.h"
#include "workers/local/handover.h"

namespace tablecast::run {

// Some of the machine's cores, which other runs that ask for `cpus` must wait for.
class LocalExecutor::Reservation {
 public:
  Reservation(LocalExecutor& executor, double cpus, const std::stop_token& stop)
      : executor_(executor), millicores_(std::llround(cpus * per_core)) {
    Lock lock(executor_.mutex_);
    const auto fits = [&]() REQUIRES(executor_.mutex_) {
      return executor_.reserved_millicores_ + millicores_ <= executor_.cores_ * per_core;
    };
    if (!executor_.released_.wait(lock, stop, fits)) fail(Code::canceled, "Stopped");
    executor_.reserved_millicores_ += millicores_;
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    const Lock lock(executor_.mutex_);
    executor_.reserved_millicores_ -= millicores_;
    executor_.released_.notify_all();
  }

 private:
  static constexpr std::int64_t per_core = 1000;

  LocalExecutor& executor_;
  std::int64_t millicores_;
};

LocalExecutor::LocalExecutor(Environments& environments, const store::Store& store, Home home,
                             const WorkerSettings& settings)
    : environments_(environments),
      store_(store),
      home_(std::move(home)),
      user_(settings.user),
      memory_bytes_(settings.memory_bytes),
      cores_(static_cast<int>(std::thread::hardware_concurrency())) {}

void LocalExecutor::check(const Placement& placement) const {
  if (placement.uses_ray_data) fail(Code::invalid, R"(engine="ray" needs 'executor: ray' in the server's settings)");
  if (placement.cpus.value_or(0) > cores_) {
    fail(Code::invalid, "resources asks for {} 'cpus', but the server's machine has {}", *placement.cpus, cores_);
  }
  if (placement.memory_bytes.value_or(0) > memory_bytes_) {
    fail(Code::invalid, "resources asks for {} MiB of 'memory', but the server's setting worker_memory_mb allows {}",
         *placement.memory_bytes / limits::mebibyte, memory_bytes_ / limits::mebibyte);
  }
}

std::string LocalExecutor::inspect(const CodeSource& code, const Path& root, const std::string& request,
                                   std::string_view place, RunLog& log, TimeLimit& time) {
  const auto workers = environments_.workers_for(code, root, log, time.stop());
  return at_place(place, [&] { return workers->exchange(request, log, time, std::nullopt); });
}

Reply LocalExecutor::run(const CodeSource& code, const Call& call, const Placement& placement, RunLog& log,
                         TimeLimit& time) {
  const auto workers = environments_.workers_for(code, call.root, log, time.stop());
  Arguments local = call.arguments;
  for (auto& frame : local.frames) frame.scan = store_.make_local(std::move(frame.scan), time.stop());
  std::optional<Reservation> cores;
  if (placement.cpus) cores.emplace(*this, *placement.cpus, time.stop());
  return hand_over(call.relocated(local, call.folder), user_, home_, [&](const Call& theirs) {
    return parse_run_reply(workers->exchange(run_request(theirs), log, time, placement.memory_bytes), theirs);
  });
}

}  // namespace tablecast::run
