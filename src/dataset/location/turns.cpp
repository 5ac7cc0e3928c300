#include "dataset/location/turns.h"

#include "connect/connector.h"

namespace tablecast::dataset {

void Turn::End::operator()(Turns* turns) const {
  const std::scoped_lock lock(turns->mutex_);
  turns->line_.pop_front();
  turns->moved_.notify_all();
}

Turn Turns::take(const std::stop_token& stop) { return *take_by(std::nullopt, stop); }

std::optional<Turn> Turns::take_by(std::optional<Deadline> deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto ticket = ++tickets_;
  line_.push_back(ticket);
  const auto is_first = [&] { return line_.front() == ticket; };
  if (deadline ? moved_.wait_until(lock, stop, *deadline, is_first) : moved_.wait(lock, stop, is_first))
    return Turn(this);
  std::erase(line_, ticket);
  connect::throw_if_stopped(stop);
  return std::nullopt;
}

}  // namespace tablecast::dataset
