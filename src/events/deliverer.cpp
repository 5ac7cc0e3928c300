#include "events/deliverer.h"

#include <algorithm>

#include <sodium.h>

#include "base/error.h"
#include "base/log.h"

namespace tablecast::events {
namespace {

using namespace std::chrono_literals;
using Kind = Verdict::Kind;

constexpr RetryPolicy without_end{.first = 250ms, .longest = 5min};  // LIMIT
constexpr std::chrono::seconds longest_retry_after = 1h;             // LIMIT
// Many receivers answer a wrong secret as they do a bad event. Past this many refusals in a row each is followed by a
// pause, so that such a mistake parks few events, and a long run of bad ones still cannot block the topic for good.
constexpr int prompt_refusals = 10;  // LIMIT
// A Kafka client keeps threads that tick.
constexpr auto idle_receiver_life = 1min;

// So that topics that share a receiver do not return to it together. It only shortens, as the longest pause is a limit.
std::chrono::milliseconds with_jitter(std::chrono::milliseconds pause) {
  return pause - pause * randombytes_uniform(25) / 100;
}

}  // namespace

Deliverer::Deliverer(std::string topic, Address address, Backlog& backlog, std::function<void()> on_progress)
    : topic_(std::move(topic)),
      address_(std::move(address)),
      backlog_(backlog),
      on_progress_(std::move(on_progress)),
      retry_(without_end),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Deliverer::wake() {
  const Lock lock(mutex_);
  if (!std::exchange(has_work_, true)) signal_.notify_one();
}

void Deliverer::start_over() {
  const Lock lock(mutex_);
  starts_over_ = has_work_ = true;
  signal_.notify_one();
}

DeliveryHealth Deliverer::health() const {
  const Lock lock(mutex_);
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
    if (starts_over_.exchange(false)) forget_faults();
    const auto batch = backlog_.next();
    if (batch.events.empty()) break;
    if (!receiver_) receiver_ = open_receiver(address_);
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
      forget_faults();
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
    const Lock lock(mutex_);
    health_.status = TopicStatus::ok;
  }
  backlog_.settle(events.first(reasons.size()), reasons, is_resend);
  events = events.subspan(reasons.size());
  on_progress_();
  return obstacle;
}

void Deliverer::forget_faults() {
  retry_.reset();
  refusals_ = 0;
}

void Deliverer::note_error(const std::string& message) {
  const Lock lock(mutex_);
  if (health_.last_error != message) log_error(formatted("Topic '{}': {}", topic_, message));
  health_.last_error = message;
  health_.last_error_at = now();
}

void Deliverer::await_work(const std::stop_token& stop) {
  const auto has_work = [&]() REQUIRES(mutex_) { return has_work_; };
  Lock lock(mutex_);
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
  Lock lock(mutex_);
  if (verdict.kind == Kind::gone) {
    health_.status = TopicStatus::stopped;
    signal_.wait(lock, stop, starts_over);
  } else {
    const auto pause = std::max<std::chrono::milliseconds>(with_jitter(retry_.next_pause().value()),
                                                           std::min(verdict.retry_after, longest_retry_after));
    health_.status = TopicStatus::retrying;
    health_.next_attempt = now() + pause;
    signal_.wait_for(lock, stop, pause, starts_over);
  }
  health_.next_attempt.reset();
}

}  // namespace tablecast::events
