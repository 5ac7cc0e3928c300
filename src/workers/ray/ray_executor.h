// Runs functions on a Ray cluster. Its nodes read the bucket themselves and write in the attempt's staging folder; the
// server sends only descriptions, and the frames that exist nowhere else, such as a source's.
#pragma once

#include "store/store.h"
#include "workers/executor.h"
#include "workers/ray/driver.h"

namespace tablecast::run {

class RayExecutor final : public Executor {
 public:
  // `settings.ray` must be set, and `store` in a bucket.
  RayExecutor(Environments& environments, const store::Store& store, const Home& home, const WorkerSettings& settings);

  void check(const Placement& /*placement*/) const override {}  // A cluster may grow to fit anything.
  std::string inspect(const CodeSource& code, const Path& root, const std::string& request, std::string_view place,
                      RunLog& log, TimeLimit& time) override;
  Reply run(const CodeSource& code, const Call& call, const Placement& placement, RunLog& log,
            TimeLimit& time) override;

 private:
  Json task_for(const CodeSource& code, const Path& root, const std::string& request);

  Environments& environments_;
  const store::Store& store_;
  const RaySettings settings_;
  RayDriver driver_;
};

}  // namespace tablecast::run
