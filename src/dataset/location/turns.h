#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

namespace tablecast::dataset {

class Turns;

// The right to write, until it is destroyed.
class Turn {
 private:
  friend class Turns;
  struct End {
    void operator()(Turns* turns) const;
  };

  explicit Turn(Turns* turns) : turns_(turns) {}

  std::unique_ptr<Turns, End> turns_;
};

// A lock that is given in the order of asking. With a mutex, a steady flow of writes could keep a bulk transaction out.
class Turns {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  // Both throw `canceled` on a stop request.
  Turn take(const std::stop_token& stop);
  std::optional<Turn> take_by(std::optional<Deadline> deadline, const std::stop_token& stop);

 private:
  friend class Turn;

  std::mutex mutex_;
  std::condition_variable_any moved_;
  std::deque<std::uint64_t> line_;  // The first has the turn.
  std::uint64_t tickets_ = 0;
};

}  // namespace tablecast::dataset
