#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "base/limits.h"

namespace tablecast {

std::size_t reading_threads() {
  return std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, limits::file_reading_threads);
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work, std::size_t most_threads) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto drain = [&] {
    for (auto index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() + 1 < std::min(count, most_threads)) threads.emplace_back(drain);
    drain();
  }
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tablecast
