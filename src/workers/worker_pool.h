// Keeps Python workers running, so that a run need not wait for one to start. A process starts only to replace one, or
// when every worker has been busy for a while: a quick run frees its worker sooner than Python could start.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "workers/time_limit.h"
#include "workers/worker.h"

namespace tablecast::workers {

class WorkerPool {
 public:
  WorkerPool(WorkerSettings settings, Path folder);

  // Worker::exchange on the next free worker, once `turn` has come. Thread-safe.
  std::string exchange(std::string_view request, RunLog& log, TimeLimit& time, MemoryBudget::Turn& turn,
                       std::optional<std::int64_t> memory_bytes);
  int size() const;

 private:
  std::unique_ptr<Worker> acquire(const std::stop_token& stop, MemoryBudget::Turn& turn,
                                  std::optional<std::int64_t> memory_bytes);
  void release(std::unique_ptr<Worker> worker, MemoryBudget::Turn& turn);
  void forget_one() REQUIRES(mutex_);
  void keep_stocked(const std::stop_token& stop);
  void start_workers(int count, const std::stop_token& stop);

  const WorkerSettings settings_;
  const Path folder_;

  mutable Mutex mutex_;
  std::condition_variable_any freed_;
  std::condition_variable_any wanted_more_;
  std::vector<std::unique_ptr<Worker>> idle_ GUARDED_BY(mutex_);  // The last was used last, and has the warmest caches.
  int alive_ GUARDED_BY(mutex_) = 0;                              // Starting, idle or busy.
  int busy_ GUARDED_BY(mutex_) = 0;
  int waiting_ GUARDED_BY(mutex_) = 0;
  int wanted_ GUARDED_BY(mutex_);
  std::int64_t releases_ GUARDED_BY(mutex_) = 0;
  std::int64_t failed_starts_ GUARDED_BY(mutex_) = 0;
  std::string start_error_ GUARDED_BY(mutex_);

  // Starts every process, since the kernel ties a worker's life to the thread that started it.
  std::jthread starter_;
};

}  // namespace tablecast::workers
