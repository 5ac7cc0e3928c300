#include "server/drain.h"

#include "base/log.h"

namespace tablecast::server {

void drain(engine::Engine& engine, events::Topics& topics, api::Traffic& traffic, std::chrono::seconds patience,
           const sigset_t& endings) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto wait_for = [&](const auto& is_done) {
    constexpr timespec pause{.tv_nsec = 5'000'000};
    while (!is_done()) {
      if (::sigtimedwait(&endings, nullptr, &pause) > 0 || std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
  };
  traffic.start_draining();
  engine.stop_starting();
  if (!wait_for([&] { return engine.is_idle(); })) return log_info("Stopping the attempts that are still running");
  // Only now, so that whoever waits for a plan hears of its end. Nothing more can come of any wait.
  engine.end_waits();
  topics.shut_down();
  if (!wait_for([&] { return traffic.is_idle(); })) log_info("Ending the requests that are still open");
}

}  // namespace tablecast::server
