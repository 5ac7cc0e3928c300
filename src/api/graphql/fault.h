#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace tablecast::api::graphql {

// In a document. Both count from 1, and a column counts characters.
struct Position {
  int line = 1;
  int column = 1;
};

// An error that knows where in the document it arose.
class Fault : public Error {
 public:
  Fault(const Error& error, std::vector<Position> places) : Error(error), places_(std::move(places)) {}
  const std::vector<Position>& places() const { return places_; }

 private:
  std::vector<Position> places_;
};

template <typename... Args>
[[noreturn]] void reject(Position place, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Fault({Code::invalid, formatted(pattern, args...)}, {place});
}

template <typename... Args>
[[noreturn]] void reject_as_too_large(Position place, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Fault({Code::too_large, formatted(pattern, args...)}, {place});
}

}  // namespace tablecast::api::graphql
