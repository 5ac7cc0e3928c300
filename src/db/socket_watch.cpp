#include "db/socket_watch.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/retry.h"
#include "connect/connector.h"
#include "db/abandoned_sessions.h"

namespace tablecast::db {
namespace {

using Clock = std::chrono::steady_clock;

// A server that has no room for the question is more likely busy than hung, so it gets this many times as long.
constexpr int silences_if_unknown = 30;  // LIMIT

}  // namespace

Deadline::Deadline(std::chrono::seconds patience, const std::stop_token& stop)
    : on_stop_(stop, [this] { source_.request_stop(); }), timer_([this, patience](const std::stop_token& done) {
        if (sleep_unless_stopped(patience, done)) source_.request_stop();
      }) {}

SocketWatch::SocketWatch(int socket, const ServerAddress& address, const std::stop_token& stop, SecondConnection second)
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)), address_(address), second_(std::move(second)), on_stop_(stop, [this] {
        was_interrupted_ = is_waiting();
        shutdown(socket_.get(), SHUT_RDWR);
      }) {
  if (!socket_) fail_with_errno("Watching the connection");
  constexpr int probes = 5;
  constexpr int seconds_apart = limits::database_silence_seconds / (probes + 1);
  const auto set = [&](int level, int option, int value) { setsockopt(socket, level, option, &value, sizeof value); };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds_apart);
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds_apart);
  set(IPPROTO_TCP, TCP_KEEPCNT, probes);
  if (second_) patrol_ = std::jthread([this](const std::stop_token& done) { patrol(done); });
}

SocketWatch::~SocketWatch() {
  if (!was_interrupted_ && !has_hung_since(address_, opened_)) return;
  auto ending = session().ending;
  if (!ending.empty()) note_abandoned_session(address_, std::move(ending));
}

void SocketWatch::identify(SessionStatements session) {
  const Lock lock(mutex_);
  session_ = std::move(session);
}

SessionStatements SocketWatch::session() const {
  const Lock lock(mutex_);
  return session_;
}

std::optional<std::string> SocketWatch::verdict() const {
  const Lock lock(mutex_);
  return verdict_;
}

// Grows with each call, and with each byte that moves, as one call may carry much over a slow link.
std::uint64_t SocketWatch::progress() const {
  tcp_info traffic{};
  socklen_t size = sizeof traffic;
  getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &traffic, &size);
  return turns_ + traffic.tcpi_bytes_acked + traffic.tcpi_bytes_received;
}

// It asks twice in each silence, and believes bad news only the second time: a reply may have been on its way.
void SocketWatch::patrol(const std::stop_token& done) {
  constexpr int looks_per_silence = 32;
  const Clock::duration silence = address_.silence;
  auto seen = progress();
  auto last_sign = Clock::now();
  auto last_asked = last_sign;
  bool is_in_doubt = false;
  while (sleep_unless_stopped(silence / looks_per_silence, done)) {
    const auto time = Clock::now();
    const auto latest = progress();
    if (std::exchange(seen, latest) != latest || !is_waiting()) {
      last_sign = last_asked = time;
      is_in_doubt = false;
    }
    if (time - last_asked < silence / 2) continue;
    last_asked = time;
    const auto finding = inquire(done);
    if (done.stop_requested() || progress() != seen) continue;
    if (finding == Finding::working) last_sign = time;
    const bool is_bad = finding == Finding::stalled || finding == Finding::unreachable;
    if ((is_bad && is_in_doubt) || time - last_sign >= silence * silences_if_unknown) return give_up(finding, done);
    is_in_doubt = is_bad;
  }
}

SocketWatch::Finding SocketWatch::inquire(const std::stop_token& done) const {
  const auto inquiry = session().inquiry;
  if (inquiry.empty()) return Finding::stalled;
  try {
    const auto rows = second_(inquiry, done);
    if (!rows) return Finding::unreachable;
    if (*rows == TextRows{{"working"}}) return Finding::working;
    return *rows == TextRows{{"stalled"}} ? Finding::stalled : Finding::unknown;
  } catch (const std::exception&) {
    return Finding::unknown;  // This process lacks a thread or memory, which says nothing of the server.
  }
}

void SocketWatch::give_up(Finding finding, const std::stop_token& done) {
  std::string_view reason = "is not working on the request";
  if (finding == Finding::unreachable) reason = "does not answer a second connection either";
  if (finding == Finding::unknown) reason = "a second connection could not find out why";
  const auto silence = address_.silence * (finding == Finding::unknown ? silences_if_unknown : 1);
  note_hang(address_);
  {
    const Lock lock(mutex_);
    verdict_ = formatted("at {} was silent for {} seconds, and {}. The connection's 'silence_timeout' sets the wait",
                         address_.shown(), silence.count(), reason);
  }
  // Its locks would hold up the database's other users until our next connection.
  const auto ending = session().ending;
  try {
    if (finding == Finding::stalled && !ending.empty()) second_(ending, done);
  } catch (const std::exception&) {
    note_abandoned_session(address_, ending);
  }
  shutdown(socket_.get(), SHUT_RDWR);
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
