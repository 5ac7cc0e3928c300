#include "workers/time_limit.h"

#include <thread>

#include "base/error.h"
#include "base/retry.h"

namespace tablecast::workers {

void TimeLimit::spend(const std::function<void(std::stop_token)>& stage) {
  using Seconds = std::chrono::duration<double>;
  const auto started = std::chrono::steady_clock::now();
  std::stop_source interrupt;
  const std::stop_callback forward(stop_, [&] { interrupt.request_stop(); });
  std::jthread alarm;
  if (seconds_) {
    alarm = std::jthread([&interrupt, left = Seconds(*seconds_ - spent_)](const std::stop_token& done) {
      if (sleep_unless_stopped(std::chrono::ceil<std::chrono::nanoseconds>(left), done)) interrupt.request_stop();
    });
  }
  try {
    stage(interrupt.get_token());
  } catch (const std::exception&) {
    if (stop_.stop_requested()) fail(Code::canceled, "Stopped");
    if (interrupt.stop_requested()) fail(Code::user_code, "Timed out: it ran past its timeout of {} s", *seconds_);
    throw;
  }
  spent_ += Seconds(std::chrono::steady_clock::now() - started).count();
}

}  // namespace tablecast::workers
