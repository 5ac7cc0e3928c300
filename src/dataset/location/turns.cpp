#include "dataset/location/turns.h"

#include "connect/connector.h"

namespace tablecast::dataset {

void Turn::End::operator()(Turns* turns) const {
  const std::scoped_lock lock(turns->mutex_);
  turns->line_.pop_front();
  turns->moved_.notify_all();
}

Turn Turns::take(const std::stop_token& stop) { return *take_by(Deadline::max(), stop); }

std::optional<Turn> Turns::take_by(Deadline deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto ticket = ++tickets_;
  line_.push_back(ticket);
  if (moved_.wait_until(lock, stop, deadline, [&] { return line_.front() == ticket; })) return Turn(this);
  std::erase(line_, ticket);
  connect::throw_if_stopped(stop);
  return std::nullopt;
}

}  // namespace tablecast::dataset
