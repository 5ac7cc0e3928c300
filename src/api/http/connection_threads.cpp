#include "api/http/connection_threads.h"

#include <algorithm>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace tablecast::api {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A connection that has been idle for less may have a request on its way.
constexpr auto grace = 500ms;  // LIMIT

bool has_input(int socket) {
  pollfd input{.fd = socket, .events = POLLIN};
  return ::poll(&input, 1, 0) > 0;
}

// Silence in the kernel's queue counts, or each idle client there would hold up those behind it for a grace of its own.
Clock::duration silence_so_far(int socket) {
  tcp_info traffic{};
  socklen_t size = sizeof traffic;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &traffic, &size) != 0 || has_input(socket)) return {};
  return std::chrono::milliseconds(traffic.tcpi_last_data_recv);
}

}  // namespace

ConnectionThreads::Connection::Connection(ConnectionThreads& threads, Descriptor socket, Conversation conversation)
    : threads_(threads),
      socket_(std::move(socket)),
      conversation_(std::move(conversation)),
      idle_since_(Clock::now() - silence_so_far(socket_.get())) {}

void ConnectionThreads::Connection::set_busy() {
  const Lock lock(threads_.mutex_);
  idle_since_.reset();
}

void ConnectionThreads::Connection::set_idle() {
  const Lock lock(threads_.mutex_);
  idle_since_ = Clock::now();
}

void ConnectionThreads::set_most(std::size_t most) {
  const Lock lock(mutex_);
  most_ = most;
}

void ConnectionThreads::serve(Descriptor socket, Conversation conversation) {
  Lock lock(mutex_);
  make_room(lock);
  if (is_finishing_) return;
  try {
    if (open_.size() >= threads_.size()) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    if (threads_.empty()) return;  // Otherwise it waits for one of the threads that the system did allow.
  }
  unserved_.push_back(open_.emplace(open_.end(), *this, std::move(socket), std::move(conversation)));
  has_work_.notify_one();
}

void ConnectionThreads::make_room(Lock& lock) {
  while (open_.size() >= most_) {
    is_crowded_ = true;
    Connection* idlest = nullptr;
    auto earliest = Clock::now() - grace;
    for (auto& connection : open_) {
      const auto since = connection.idle_since_.value_or(Clock::time_point::max());
      if (connection.is_evicted_ || since >= earliest || has_input(connection.socket())) continue;
      idlest = &connection;
      earliest = since;
    }
    if (idlest != nullptr) {
      idlest->is_evicted_ = true;
      ::shutdown(idlest->socket(), SHUT_RDWR);
    }
    has_closed_.wait_for(lock, grace / 10);
  }
  is_crowded_ = false;
}

bool ConnectionThreads::is_crowded() const {
  const Lock lock(mutex_);
  return is_crowded_ || open_.size() > threads_.size();
}

void ConnectionThreads::finish() {
  std::vector<std::jthread> ending;  // Joined once the lock is free.
  const Lock lock(mutex_);
  is_finishing_ = true;
  ending.swap(threads_);
  has_work_.notify_all();
}

void ConnectionThreads::work() {
  Lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this]() REQUIRES(mutex_) { return is_finishing_ || !unserved_.empty(); });
    if (unserved_.empty()) return;
    const auto connection = unserved_.front();
    unserved_.pop_front();
    lock.unlock();
    connection->conversation_(*connection);
    ::shutdown(connection->socket(), SHUT_RDWR);  // A child that is being started may hold a copy.
    lock.lock();
    open_.erase(connection);
    has_closed_.notify_one();
  }
}

}  // namespace tablecast::api
