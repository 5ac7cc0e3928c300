// Runs functions in warm processes on the server's own machine.
#pragma once

#include <condition_variable>

#include "base/mutex.h"
#include "store/store.h"
#include "workers/executor.h"

namespace tablecast::workers {

class LocalExecutor final : public Executor {
 public:
  LocalExecutor(Environments& environments, const store::Store& store, Home home, const WorkerSettings& settings);

  void check(const Placement& placement) const override;
  std::string inspect(const CodeSource& code, const Path& root, const std::string& request, std::string_view place,
                      RunLog& log, TimeLimit& time) override;
  Reply run(const CodeSource& code, const Call& call, const Placement& placement, RunLog& log,
            TimeLimit& time) override;

 private:
  class Reservation;

  Environments& environments_;
  const store::Store& store_;
  const Home home_;
  const std::optional<SystemUser> user_;
  const std::int64_t memory_bytes_;
  const std::shared_ptr<MemoryBudget> budget_;
  const int cores_;

  Mutex mutex_;
  std::condition_variable_any released_;
  std::int64_t reserved_millicores_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tablecast::workers
