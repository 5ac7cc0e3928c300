// Keeps a database client from blocking for ever on its socket.
//
// Silence alone proves nothing, as a statement may take hours, and a proxy keeps TCP alive for a server that has hung.
// So the watch asks the server, over a second connection, whether the session is at work.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/files.h"
#include "base/mutex.h"
#include "db/server_address.h"
#include "db/session.h"

namespace tablecast::db {

// Requests a stop when the time is up, or when `stop` is set.
class Deadline {
 public:
  explicit Deadline(std::chrono::seconds patience, const std::stop_token& stop = {});

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::jthread timer_;
};

// Statements about one session, for another to run. They must never match a later session with the same number.
struct SessionStatements {
  std::string inquiry;  // Gives 'working', 'stalled' or 'unknown'.
  std::string ending;
};

// Runs a statement over a new connection, within ServerAddress::inquiry_time(). Gives no rows if the server is there
// but refuses, and nothing if it does not answer.
using SecondConnection = std::function<std::optional<TextRows>(const std::string& statement, const std::stop_token&)>;

// Shuts the socket down on a stop request, or when a wait on it is in vain. Used from one thread.
class SocketWatch {
 public:
  // Without `second`, it heeds only `stop`.
  SocketWatch(int socket, const ServerAddress& address, const std::stop_token& stop, SecondConnection second = {});
  ~SocketWatch();

  // Until it is told, no silence is excused.
  void identify(SessionStatements session);

  // Makes a call that may block on the socket.
  template <typename Call>
  decltype(auto) wait(const Call& call) {
    const Turn turn(turns_);
    return call();
  }
  // Inside wait(): does work of our own, whose time is not the server's silence.
  template <typename Work>
  decltype(auto) aside(const Work& work) {
    return wait(work);
  }

  // Why it gave up, if it did: "at host:port was silent for ...".
  std::optional<std::string> verdict() const;

 private:
  class Turn {
   public:
    explicit Turn(std::atomic<std::uint64_t>& turns) : turns_(turns) { count(); }
    Turn(const Turn&) = delete;
    ~Turn() { count(); }

   private:
    // It runs for each row, and has one writer.
    void count() { turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
    std::atomic<std::uint64_t>& turns_;
  };
  enum class Finding { working, stalled, unknown, unreachable };

  bool is_waiting() const { return turns_ % 2 == 1; }
  std::uint64_t progress() const;
  SessionStatements session() const;
  void patrol(const std::stop_token& done);
  Finding inquire(const std::stop_token& done) const;
  void give_up(Finding finding, const std::stop_token& done);

  Descriptor socket_;  // A copy: the client may close its own at any time, and the number be reused.
  const ServerAddress address_;
  const SecondConnection second_;
  const std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  std::atomic<std::uint64_t> turns_ = 0;  // Odd during a wait.
  std::atomic<bool> was_interrupted_ = false;
  mutable Mutex mutex_;
  SessionStatements session_ GUARDED_BY(mutex_);
  std::optional<std::string> verdict_ GUARDED_BY(mutex_);
  std::stop_callback<std::function<void()>> on_stop_;
  std::jthread patrol_;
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
