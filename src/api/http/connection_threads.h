// A thread for each open connection of a listener, and a bound on their number. Clients beyond it wait in the kernel's
// queue, where they take no descriptor, and idle connections are closed to let them in.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <thread>
#include <vector>

#include "base/files.h"
#include "base/mutex.h"

namespace tablecast::api {

// Thread-safe. Threads start when they are first needed, and are then kept.
class ConnectionThreads {
 public:
  class Connection;
  using Conversation = std::function<void(Connection&)>;

  // It is idle except from the end of a request's head to the end of the reply.
  class Connection {
   public:
    Connection(ConnectionThreads& threads, Descriptor socket, Conversation conversation);

    int socket() const { return socket_.get(); }
    void set_busy();
    void set_idle();

   private:
    friend ConnectionThreads;

    ConnectionThreads& threads_;
    Descriptor socket_;
    Conversation conversation_;
    // These two are under the mutex of `threads_`.
    std::optional<std::chrono::steady_clock::time_point> idle_since_;
    bool is_evicted_ = false;
  };

  ~ConnectionThreads() { finish(); }

  void set_most(std::size_t most);
  // Blocks until there is room, and then has a thread hold the conversation and close the socket. For one caller.
  void serve(Descriptor socket, Conversation conversation);
  // Whether a connection is waiting for room.
  bool is_crowded() const;
  // Waits for every connection.
  void finish();

 private:
  void make_room(Lock& lock) REQUIRES(mutex_);
  void work();

  mutable Mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable_any has_closed_;
  std::size_t most_ GUARDED_BY(mutex_) = 1;
  std::list<Connection> open_ GUARDED_BY(mutex_);
  std::deque<std::list<Connection>::iterator> unserved_ GUARDED_BY(mutex_);
  bool is_crowded_ GUARDED_BY(mutex_) = false;
  bool is_finishing_ GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::api
