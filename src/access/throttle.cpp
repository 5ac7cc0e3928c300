#include "access/throttle.h"

#include <algorithm>

namespace tablecast::access {

std::optional<std::chrono::seconds> Throttle::take(const std::vector<Quota>& quotas, Clock::time_point time) {
  const Lock lock(mutex_);
  if (time >= next_sweep_) {
    std::erase_if(counts_, [&](const auto& entry) { return entry.second.ends <= time; });
    next_sweep_ = time + window_;
  }
  auto free_at = time;
  for (const auto& [key, most] : quotas) {
    const auto count = counts_.find(key);
    if (count != counts_.end() && count->second.attempts >= most) free_at = std::max(free_at, count->second.ends);
  }
  if (free_at > time) return std::chrono::ceil<std::chrono::seconds>(free_at - time);
  for (const auto& quota : quotas) {
    Count& count = counts_[quota.key];
    if (count.ends <= time) count = {time + window_};
    ++count.attempts;
  }
  return std::nullopt;
}

void Throttle::give_back(const std::vector<Quota>& quotas) {
  const Lock lock(mutex_);
  for (const auto& quota : quotas) {
    const auto count = counts_.find(quota.key);
    if (count != counts_.end() && --count->second.attempts <= 0) counts_.erase(count);
  }
}

}  // namespace tablecast::access
