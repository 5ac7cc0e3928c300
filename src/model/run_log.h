// The text and the warnings that one attempt at a run produces, held in memory until the attempt ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"

namespace tablecast {

// What one attempt prints. Past limits::log_bytes_per_attempt it keeps the start and the end. Thread-safe.
class RunLog {
 public:
  void append(std::string_view text);
  // Logs it, and lists it once among the warnings.
  void warn(std::string_view warning);
  std::string text() const;
  std::vector<std::string> warnings() const;
  void move_to(RunLog& other);  // And starts afresh.

 private:
  std::string joined() const REQUIRES(mutex_);
  void list(std::string_view warning);

  mutable Mutex mutex_;
  std::string start_ GUARDED_BY(mutex_);
  std::string end_ GUARDED_BY(mutex_);
  std::size_t dropped_ GUARDED_BY(mutex_) = 0;
  std::vector<std::string> warnings_ GUARDED_BY(mutex_);
};

}  // namespace tablecast
