// What the machine gives this process.
#pragma once

#include <cstdint>

namespace tablecast {

// All of its memory, or the lowest limit of the process's cgroups, if that is less.
std::int64_t machine_memory_bytes();

}  // namespace tablecast
