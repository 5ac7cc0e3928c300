#include "events/deliverer.h"

#include <algorithm>

#include <sodium.h>

#include "base/error.h"
#include "base/log.h"

namespace tablecast::events {
namespace {

using namespace std::chrono_literals;
using Kind = Verdict::Kind;

constexpr auto first_pause = 250ms;
constexpr std::chrono::milliseconds longest_pause = 5min;  // LIMIT
constexpr std::chrono::seconds longest_retry_after = 1h;   // LIMIT
// Many receivers answer a wrong secret as they do a bad event. Past this many refusals in a row each is followed by a
// pause, so that such a mistake parks few events, and a long run of bad ones still cannot block the topic for good.
constexpr int prompt_refusals = 10;  // LIMIT
// A Kafka client keeps threads that tick.
constexpr auto idle_receiver_life = 1min;

// With jitter, so that topics that share a receiver do not return to it together.
std::chrono::milliseconds pause_after(int pauses) {
  const auto full = std::min<std::chrono::milliseconds>(first_pause * (1 << std::min(pauses, 16)), longest_pause);
  return full - full * randombytes_uniform(25) / 100;
}

}  // namespace

Deliverer::Deliverer(std::string topic, Address address, Backlog& backlog, std::function<void()> on_progress)
    : topic_(std::move(topic)),
      address_(std::move(address)),
      backlog_(backlog),
      on_progress_(std::move(on_progress)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Deliverer::wake() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(has_work_, true)) signal_.notify_one();
}

void Deliverer::start_over() {
  const std::scoped_lock lock(mutex_);
  starts_over_ = has_work_ = true;
  signal_.notify_one();
}

DeliveryHealth Deliverer::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

void Deliverer::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Verdict> obstacle;
    try {
      obstacle = drain(stop);
    } catch (const std::exception& error) {
      obstacle = {Kind::failed, error.what()};
    }
    if (stop.stop_requested()) return;
    obstacle ? back_off(*obstacle, stop) : await_work(stop);
  }
}

std::optional<Verdict> Deliverer::drain(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (starts_over_.exchange(false)) pauses_ = refusals_ = 0;
    const auto batch = backlog_.next();
    if (batch.events.empty()) break;
    if (!receiver_) receiver_ = std::visit([](const auto& address) { return open_receiver(address); }, address_);
    for (std::span rest(batch.events); !rest.empty() && !starts_over_ && !stop.stop_requested();) {
      if (auto obstacle = settle(rest, receiver_->send(rest, stop), batch.is_resend)) return obstacle;
    }
  }
  return std::nullopt;
}

// Takes the settled events off the front of `events`.
std::optional<Verdict> Deliverer::settle(std::span<const StoredEvent>& events, std::span<const Verdict> verdicts,
                                         bool is_resend) {
  std::vector<std::optional<std::string>> reasons;
  std::optional<Verdict> obstacle;
  for (const Verdict& verdict : verdicts) {
    if (verdict.kind == Kind::failed || verdict.kind == Kind::gone) {
      obstacle = verdict;
      break;
    }
    if (verdict.kind == Kind::accepted) {
      pauses_ = refusals_ = 0;
      obstacle.reset();
      reasons.emplace_back();
      continue;
    }
    note_error(formatted("Parked event {}: {}", events[reasons.size()].seq, verdict.reason));
    reasons.emplace_back(verdict.reason);
    if (verdict.kind == Kind::refused && ++refusals_ >= prompt_refusals) {
      obstacle = {Kind::refused, formatted("{} events in a row were refused: {}", refusals_, verdict.reason)};
    }
  }
  if (!obstacle) {
    const std::scoped_lock lock(mutex_);
    health_.status = TopicStatus::ok;
  }
  backlog_.settle(events.first(reasons.size()), reasons, is_resend);
  events = events.subspan(reasons.size());
  on_progress_();
  return obstacle;
}

void Deliverer::note_error(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (health_.last_error != message) log_error(formatted("Topic '{}': {}", topic_, message));
  health_.last_error = message;
  health_.last_error_at = now();
}

void Deliverer::await_work(const std::stop_token& stop) {
  const auto has_work = [&] { return has_work_; };
  std::unique_lock lock(mutex_);
  health_.status = TopicStatus::ok;
  if (receiver_ && !signal_.wait_for(lock, stop, idle_receiver_life, has_work)) {
    lock.unlock();
    receiver_.reset();
    lock.lock();
  }
  signal_.wait(lock, stop, has_work);
  has_work_ = false;
}

void Deliverer::back_off(const Verdict& verdict, const std::stop_token& stop) {
  const auto starts_over = [&] { return starts_over_.load(); };
  note_error(verdict.reason);
  std::unique_lock lock(mutex_);
  if (verdict.kind == Kind::gone) {
    health_.status = TopicStatus::stopped;
    signal_.wait(lock, stop, starts_over);
  } else {
    const auto pause =
        std::max<std::chrono::milliseconds>(pause_after(pauses_++), std::min(verdict.retry_after, longest_retry_after));
    health_.status = TopicStatus::retrying;
    health_.next_attempt = now() + pause;
    signal_.wait_for(lock, stop, pause, starts_over);
  }
  health_.next_attempt.reset();
}

}  // namespace tablecast::events
