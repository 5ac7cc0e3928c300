#include "api/http/connection_threads.h"

#include <system_error>
#include <utility>

namespace tablecast::api {

bool ConnectionThreads::serve(std::function<void()> connection) {
  const Lock lock(mutex_);
  if (is_finishing_) return false;
  try {
    if (unfinished_ >= threads_.size() && threads_.size() < most_) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    if (threads_.empty()) return false;  // Otherwise it waits for one of the threads that the system did allow.
  }
  waiting_.push_back(std::move(connection));
  ++unfinished_;
  changed_.notify_one();
  return true;
}

bool ConnectionThreads::is_crowded() const {
  const Lock lock(mutex_);
  return unfinished_ > threads_.size();
}

void ConnectionThreads::finish() {
  std::vector<std::jthread> ending;  // Joined once the lock is free.
  const Lock lock(mutex_);
  is_finishing_ = true;
  ending.swap(threads_);
  changed_.notify_all();
}

void ConnectionThreads::work() {
  Lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this]() REQUIRES(mutex_) { return is_finishing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const auto connection = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    connection();
    lock.lock();
    --unfinished_;
  }
}

}  // namespace tablecast::api
