// The one error type. Its code is mapped here, once, to an HTTP status, an exit code and whether to retry.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/format.h"

namespace tablecast {

enum class Code {
  invalid,          // The input is wrong, and trying again cannot help.
  too_large,        // The input is past a stated limit.
  unauthenticated,  // Of a request to this server. An outside system's refusal of a login is `invalid`.
  forbidden,
  not_found,
  conflict,
  user_code,    // A user's function raised, timed out or ran out of memory.
  unavailable,  // A passing fault: a lost connection, a deadlock, a dead worker. The only code that is retried.
  diverged,     // A destination holds deliveries that this server does not know of. A person must decide.
  canceled,
  internal,
};

std::string_view to_string(Code code);
Code parse_code(std::string_view text);  // `internal` for an unknown name.
int http_status(Code code);
int exit_code(Code code);

// The message is shown to users: it says what is wrong, where, and if possible what to do. It holds no secret.
class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }
  bool is_passing() const { return code_ == Code::unavailable; }
  // The same error, with "<place>: " before its message.
  Error at(std::string_view place) const;

 private:
  Code code_;
};

template <typename... Args>
[[noreturn]] void fail(Code code, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(code, formatted(pattern, args...));
}

// Throws "<action>: <errno's text>". A full disk and other shortages are passing faults.
[[noreturn]] void fail_with_errno(std::string_view action);

// The exception being handled. One that is not an Error becomes `internal`.
Error current_error();

// Calls `work`, and names `place` in any Error that it throws.
template <typename Work>
decltype(auto) at_place(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace tablecast
