// When to try a run again after a passing fault, such as a lost connection. This is forgotten at a restart, which tries
// everything afresh.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "base/retry.h"

namespace tablecast::engine {

class Retries {
 public:
  // Notes a passing fault. True if the run has an attempt left, which must wait for may_start().
  bool try_again(RunKey run, int retries, Timestamp now);
  bool may_start(RunKey run, Timestamp now);

  // For a failure that holds: it gets one more attempt each time its timer is due, ever less often up to a cap.
  void set_timer(RunKey run, Timestamp now);
  std::vector<RunKey> take_due_timers(Timestamp now);

  void forget(RunKey run) { runs_.erase(run); }
  std::optional<Timestamp> next_wake() const;

 private:
  struct Pace {
    int faults = 0;  // Counted here, as the number allowed changes with the function's definition.
    Retry attempt_pauses{{.first = std::chrono::milliseconds(250), .longest = std::chrono::minutes(1)}};
    Retry timer_pauses{{.first = std::chrono::seconds(5), .longest = std::chrono::minutes(1)}};
    std::optional<Timestamp> not_before;
    std::optional<Timestamp> timer;
  };

  std::map<RunKey, Pace> runs_;
};

}  // namespace tablecast::engine
