// Runs the steps of a loop on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace tablecast {

std::size_t reading_threads();

// Calls `work` with each index below `count`, on up to `most_threads` threads, the caller's among them. After a
// failure it starts no more, and throws what the lowest index threw.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 std::size_t most_threads = reading_threads());

}  // namespace tablecast
