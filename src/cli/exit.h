// The exit codes that only the command line has. The others come from an Error's code.
#pragma once

#include <stdexcept>
#include <string>

#include "base/format.h"

namespace tablecast::cli {

enum class Exit { usage = 2, timed_out = 7, run_failed = 8 };

class ExitError : public std::runtime_error {
 public:
  ExitError(Exit exit, const std::string& message) : std::runtime_error(message), exit_(exit) {}

  int exit_code() const { return static_cast<int>(exit_); }

 private:
  Exit exit_;
};

template <typename... Args>
[[noreturn]] void fail_usage(std::format_string<const Args&...> pattern, const Args&... args) {
  throw ExitError(Exit::usage, formatted(pattern, args...));
}

}  // namespace tablecast::cli
