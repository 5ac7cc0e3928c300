// The memory that the server's worker processes share, and the order in which work gets it.
//
// Work starts when what it is expected to take fits. If the workers then hold more than the budget, idle ones are
// killed, and next the youngest work is evicted, to run again. The oldest never is, and evicted work keeps its age.
// There is no thread here: those that watch the workers report what they measure.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "base/process.h"

namespace tablecast {

// For the log of a run that is evicted.
constexpr std::string_view eviction_notice =
    "Stopped to leave memory for older work (see the setting memory_mb). It starts again once there is room\n";

// Thread-safe, as are its accounts and turns, which it must outlive.
class MemoryBudget {
 public:
  class Account;
  class Turn;

  struct Usage {
    std::int64_t size_bytes = 0;
    std::int64_t used_bytes = 0;  // By all workers, busy or idle.
    std::int64_t waiting = 0;     // Runs and queries.
  };

  explicit MemoryBudget(std::int64_t size_bytes) : size_(size_bytes) {}

  std::int64_t size_bytes() const { return size_; }
  // Measures the idle workers afresh.
  Usage usage();

 private:
  using Clock = std::chrono::steady_clock;
  enum class Phase { outside, waiting, running };
  struct Work;

  struct Process {
    const ChildProcess* child = nullptr;
    std::int64_t bytes = 0;
    Work* work = nullptr;
    bool is_new = true;
    bool is_killed = false;
  };

  struct Work {
    std::int64_t expected_bytes = 0;
    Phase phase = Phase::outside;
    Process* process = nullptr;
    std::int64_t first_bytes = 0;  // What its worker held already.
    std::int64_t peak_bytes = 0;
    bool is_pinned = false;
    bool is_evicted = false;
    std::optional<Clock::time_point> due;  // When it starts, whatever younger work holds.
  };

  bool may_start(Work& work) REQUIRES(mutex_);
  void make_room() REQUIRES(mutex_);
  Process* largest_idle() REQUIRES(mutex_);
  Work* next_to_evict(bool is_pinned) REQUIRES(mutex_);
  std::int64_t small_bytes() const;

  const std::int64_t size_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Process> processes_ GUARDED_BY(mutex_);
  std::list<Work> work_ GUARDED_BY(mutex_);                        // The oldest first.
  std::map<std::string, std::int64_t> growth_ GUARDED_BY(mutex_);  // What large functions took last time.
};

// One worker process. While no turn has it, the budget may kill it.
class MemoryBudget::Account {
 public:
  Account(MemoryBudget& budget, const ChildProcess& child, std::int64_t bytes);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account();

  // What it holds now. False if its work is evicted, and so the caller must kill it.
  bool note(std::int64_t bytes);

 private:
  friend class Turn;

  MemoryBudget& budget_;
  std::list<Process>::iterator process_;
};

// One run or query, over all the times that it starts: wait(), attach(), leave(), and again if it was evicted.
class MemoryBudget::Turn {
 public:
  struct Needs {
    std::string name;  // Under which to remember what it took, or empty.
    std::int64_t limit_bytes = 0;
    bool is_declared = false;  // The whole limit is set aside for it.
  };

  Turn(MemoryBudget& budget, Needs needs);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Until there is room. Throws `canceled` on `stop`, or once `is_abandoned` says so.
  void wait(const std::stop_token& stop, const std::function<bool()>& is_abandoned = {});
  // In place of wait(), for work that is always brief and small. It is pinned.
  void start_now();
  // False if the budget has killed that worker.
  bool attach(Account& account);
  // From now on it cannot run again, so it is evicted only as a last resort. False if that is too late.
  bool pin();
  bool is_evicted() const;
  // Gives up its room, and its worker.
  void leave();

 private:
  MemoryBudget& budget_;
  const Needs needs_;
  std::list<Work>::iterator work_;
  int evictions_ = 0;  // Only wait() uses it.
};

}  // namespace tablecast
