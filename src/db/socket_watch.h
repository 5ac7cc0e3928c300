// Keeps a database client from blocking for ever on its socket.
#pragma once

#include <chrono>
#include <functional>
#include <stop_token>

#include "base/files.h"

namespace tablecast::db {

// Shuts the socket down on a stop request, and has the kernel notice a peer that has gone silent.
class SocketWatch {
 public:
  SocketWatch(int socket, const std::stop_token& stop);

 private:
  Descriptor socket_;  // A copy: the client may close its own at any time, and the number be reused.
  std::stop_callback<std::function<void()>> on_stop_;
};

// The waits of one attempt to connect, which share a time limit.
class ConnectWait {
 public:
  explicit ConnectWait(std::stop_token stop);

  // Throws `canceled`, or `unavailable` when the time is up.
  void until_ready(int socket, bool to_write) const;

 private:
  std::stop_token stop_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace tablecast::db
