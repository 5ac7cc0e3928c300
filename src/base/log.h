// The server's own log, on standard error. What a run prints goes to that run's log instead.
#pragma once

#include <string_view>

namespace tablecast {

void log_info(std::string_view message);
void log_error(std::string_view message);

// Ends the process at once. For a state that only a restart, which trusts the disk alone, can make safe.
[[noreturn]] void halt(std::string_view reason);

}  // namespace tablecast
