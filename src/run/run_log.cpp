#include "run/run_log.h"

#include "base/format.h"
#include "base/limits.h"

namespace tablecast::run {

void RunLog::append(std::string_view text) {
  constexpr std::size_t half = limits::log_bytes_per_attempt / 2;
  const std::lock_guard lock(mutex_);
  const auto first = text.substr(0, half - start_.size());
  start_ += first;
  end_ += text.substr(first.size());
  if (end_.size() <= half) return;
  // Dropping more than is needed keeps a flood of short lines from moving the whole end each time.
  const auto excess = end_.size() - half / 2;
  end_.erase(0, excess);
  dropped_ += excess;
}

std::string RunLog::text() const {
  const std::lock_guard lock(mutex_);
  return joined();
}

std::string RunLog::take() {
  const std::lock_guard lock(mutex_);
  auto text = joined();
  start_.clear();
  end_.clear();
  dropped_ = 0;
  return text;
}

std::string RunLog::joined() const {
  return start_ + (dropped_ == 0 ? "" : formatted("\n[{} bytes of log left out]\n", dropped_)) + end_;
}

}  // namespace tablecast::run
