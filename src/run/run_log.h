#pragma once

#include <mutex>
#include <string>
#include <string_view>

namespace tablecast::run {

// What one attempt prints. Past limits::log_bytes_per_attempt it keeps the start and the end. Thread-safe.
class RunLog {
 public:
  void append(std::string_view text);
  std::string text() const;
  std::string take();  // And starts afresh.

 private:
  std::string joined() const;

  mutable std::mutex mutex_;
  std::string start_;
  std::string end_;
  std::size_t dropped_ = 0;
};

}  // namespace tablecast::run
