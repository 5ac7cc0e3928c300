#include "db/socket_watch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/limits.h"
#include "connect/connector.h"

namespace tablecast::db {

SocketWatch::SocketWatch(int socket, const std::stop_token& stop)
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)), on_stop_(stop, [this] { shutdown(socket_.get(), SHUT_RDWR); }) {
  if (!socket_) fail_with_errno("Watching the connection");
  constexpr int probes = 5;
  constexpr int seconds_apart = limits::database_silence_seconds / (probes + 1);
  const auto set = [&](int level, int option, int value) { setsockopt(socket, level, option, &value, sizeof value); };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds_apart);
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds_apart);
  set(IPPROTO_TCP, TCP_KEEPCNT, probes);
}

ConnectWait::ConnectWait(std::stop_token stop)
    : stop_(std::move(stop)),
      deadline_(std::chrono::steady_clock::now() + std::chrono::seconds(limits::database_connect_seconds)) {}

void ConnectWait::until_ready(int socket, bool to_write) const {
  constexpr int milliseconds_between_checks = 50;
  pollfd wanted{.fd = socket, .events = static_cast<short>(to_write ? POLLOUT : POLLIN)};
  while (poll(&wanted, 1, milliseconds_between_checks) <= 0) {
    connect::throw_if_stopped(stop_);
    if (std::chrono::steady_clock::now() > deadline_) {
      fail(Code::unavailable, "There was no answer within {} seconds", limits::database_connect_seconds);
    }
  }
}

}  // namespace tablecast::db
