#include "api/http/long_polls.h"

#include <algorithm>
#include <memory>

#include "base/limits.h"

namespace tablecast::api {
namespace {

using namespace std::chrono_literals;

constexpr int most_waiting = 96;      // LIMIT
constexpr auto crowded_wait = 100ms;  // Not none, or its client would ask again at once.

}  // namespace

void LongPolls::wait(const Request& request, const std::function<bool(std::chrono::milliseconds)>& has_changed) {
  std::chrono::milliseconds left =
      std::chrono::seconds(std::min<std::int64_t>(request.count("wait").value_or(0), limits::long_poll_seconds));
  if (++waiting_ > most_waiting) left = std::min(left, crowded_wait);
  const std::unique_ptr<LongPolls, void (*)(LongPolls*)> place(this, [](LongPolls* polls) { --polls->waiting_; });
  while (!has_changed(std::min(left, 1000ms)) && left > 1s && !request.is_abandoned()) left -= 1s;
}

}  // namespace tablecast::api
