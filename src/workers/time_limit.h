// Enforces a function's timeout, by asking whatever stage of the attempt is under way to stop.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>

namespace tablecast::workers {

// An attempt's time, spent over its stages. Waiting for a worker between them is free.
class TimeLimit {
 public:
  TimeLimit(std::optional<double> seconds, std::stop_token stop) : seconds_(seconds), stop_(std::move(stop)) {}

  // Gives `stage` a token that is set when the attempt is stopped or its time runs out. If the stage then throws, this
  // throws `canceled` for the first, and `user_code` for the second.
  void spend(const std::function<void(std::stop_token)>& stage);

  const std::stop_token& stop() const { return stop_; }

 private:
  std::optional<double> seconds_;
  double spent_ = 0;
  std::stop_token stop_;
};

}  // namespace tablecast::workers
