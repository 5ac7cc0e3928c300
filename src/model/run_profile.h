// Where the time of a run's last attempt went, and how much memory its worker took.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/enum_names.h"

namespace tablecast {

enum class RunPhase { waiting, reading, computing, writing, committing };
constexpr std::size_t phase_count = 5;
constexpr EnumNames<RunPhase, phase_count> phase_names{"phase",
                                                       {"waiting", "reading", "computing", "writing", "committing"}};

struct RunProfile {
  std::array<std::chrono::microseconds, phase_count> times{};  // By phase.
  std::optional<std::int64_t> peak_memory_bytes;               // If it had a worker on this machine.
  std::optional<std::string> why_full;                         // Of a transformer. Empty if it followed changes.
};

}  // namespace tablecast
