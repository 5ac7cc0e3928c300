// A histogram of how long things took.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace tablecast::engine {

struct Durations {
  static constexpr std::array bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,   0.25,
                                     0.5,   1.0,    2.5,   10.0, 30.0,  60.0, 300.0, 3600.0};

  std::array<std::int64_t, bounds.size() + 1> counts{};  // Of those up to each bound and above the one before it.
  double seconds = 0;

  // Returns the seconds since `start`.
  double add_since(std::chrono::steady_clock::time_point start) {
    const double taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ++counts.at(std::ranges::lower_bound(bounds, taken) - bounds.begin());
    seconds += taken;
    return taken;
  }
};

}  // namespace tablecast::engine
