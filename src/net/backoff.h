#pragma once

#include <chrono>
#include <stop_token>

namespace tablecast::net {

// Pauses between polls or tries. Each is about half as long again as the last, up to `longest`.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first, std::chrono::milliseconds longest) : next_(first), longest_(longest) {}

  // Throws `canceled` as soon as `stop` is set.
  void wait(const std::stop_token& stop, std::chrono::milliseconds at_least = {});

 private:
  std::chrono::milliseconds next_;
  std::chrono::milliseconds longest_;
};

}  // namespace tablecast::net
