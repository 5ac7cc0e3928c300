// The Python environments that code runs in, each with its warm workers: the server's own, and one for each distinct
// requirements.txt. The latter are a cache. Each is installed when it is first needed, and again if it has gone.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "base/mutex.h"
#include "model/home.h"
#include "workers/requirements.h"
#include "workers/worker_pool.h"

namespace tablecast::workers {

// A code version. `archive` is called only the first time that its hash is seen.
struct CodeSource {
  std::string hash;
  std::function<std::string()> archive;
};

// Thread-safe.
class Environments {
 public:
  struct Removed {
    std::int64_t environments = 0;
    std::int64_t bytes = 0;
  };

  Environments(WorkerSettings settings, const Home& home);

  // The workers for `code`, which is unpacked in `root`. Their environment stays for as long as they are held.
  std::shared_ptr<WorkerPool> workers_for(const CodeSource& code, const Path& root, RunLog& log,
                                          const std::stop_token& stop);
  int workers() const;
  bool lacks_workers() const { return !settings_.ray && workers() == 0; }
  std::optional<Requirements> requirements(const CodeSource& code);

  // Removes every environment that is neither held nor needed by one of `registered`.
  Removed remove_unused(const std::vector<CodeSource>& registered, const std::stop_token& stop);

 private:
  struct Warm {
    std::string name;
    std::shared_ptr<WorkerPool> pool;

    bool is_held() const { return pool.use_count() > 1; }
  };

  std::string name_of(const Requirements& requirements, const std::stop_token& stop);
  std::list<Warm> take_surplus() REQUIRES(mutex_);

  const WorkerSettings settings_;
  const Path folder_;
  const Path scratch_;
  const std::shared_ptr<WorkerPool> servers_own_;

  mutable Mutex mutex_;
  std::condition_variable_any install_ended_;
  std::map<std::string, std::optional<Requirements>> requirements_ GUARDED_BY(mutex_);  // By code hash.
  std::string python_ GUARDED_BY(mutex_);  // From describe_python, once it is needed.
  std::set<std::string> installing_ GUARDED_BY(mutex_);
  std::list<Warm> warm_ GUARDED_BY(mutex_);  // The first was used last.
};

}  // namespace tablecast::workers
