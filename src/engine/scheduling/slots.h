// How many runs go at once. No I/O.
//
// A run takes one of the server's slots, and one of its connection's. If it has a connection it gives the first back
// after a second, as it is then likely to be waiting on the outside system. So a system that hangs holds up only its
// own functions. The workers have their own bound, on what such runs compute.
#pragma once

#include <map>

#include "base/clock.h"
#include "base/ids.h"

namespace tablecast::engine {

struct RunLimits {
  int runs = 0;
  int runs_per_connection = 8;
  // The plans that a function is behind by, past which they are parked. See plan/planner.h.
  std::size_t near_plans = 16;  // LIMIT
};

class Slots {
 public:
  explicit Slots(const RunLimits& limits) : limits_(limits) {}

  // If there is no room, next_wake() says when there may be.
  bool has_room(std::optional<ConnectionKey> connection, Timestamp now);
  void take(RunKey run, std::optional<ConnectionKey> connection, Timestamp now) { taken_[run] = {connection, now}; }
  // Returns how long the run had it.
  std::chrono::microseconds give_back(RunKey run, Timestamp now);
  void close() { limits_.runs = 0; }
  bool are_all_free() const { return taken_.empty(); }

  void forget_wake() { wake_.reset(); }
  std::optional<Timestamp> next_wake() const { return wake_; }

 private:
  struct Slot {
    std::optional<ConnectionKey> connection;
    Timestamp since;
  };

  RunLimits limits_;
  std::map<RunKey, Slot> taken_;
  std::optional<Timestamp> wake_;
};

}  // namespace tablecast::engine
