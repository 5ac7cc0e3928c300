#include "dataset/location/commit_watch.h"

#include <algorithm>
#include <array>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/error.h"

namespace tablecast::dataset {
namespace {

using namespace std::chrono_literals;

constexpr auto first_look = 2ms;
constexpr auto slowest_sync = 5min;
constexpr auto polling_interval = 50ms;

Descriptor new_event_counter() {
  Descriptor counter(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!counter) fail_with_errno("Cannot wait for a location's commits");
  return counter;
}

// Whether there was anything to read.
bool drain(const Descriptor& events) {
  std::array<char, 4096> buffer;
  return events && read(events.get(), buffer.data(), buffer.size()) > 0;
}

}  // namespace

void CommitNotifier::notify() {
  const Lock lock(mutex_);
  for (const int counter : counters_) eventfd_write(counter, 1);
}

void CommitNotifier::add(int counter) {
  const Lock lock(mutex_);
  counters_.push_back(counter);
}

void CommitNotifier::remove(int counter) {
  const Lock lock(mutex_);
  std::erase(counters_, counter);
}

CommitListener::CommitListener(CommitNotifier& notifier, const std::optional<Path>& log, const std::stop_token& stop)
    : notifier_(notifier), woken_(new_event_counter()), on_stop_(stop, [this] { eventfd_write(woken_.get(), 1); }) {
  if (log) {
    log_events_ = Descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    must_poll_ = !log_events_ || inotify_add_watch(log_events_.get(), log->c_str(), IN_MODIFY) < 0;
    log_written_ = Clock::now();  // A commit may be under way.
  }
  notifier_.add(woken_.get());
}

CommitListener::~CommitListener() { notifier_.remove(woken_.get()); }

std::optional<std::chrono::milliseconds> CommitListener::next_look() const {
  if (must_poll_) return polling_interval;
  if (!log_written_) return std::nullopt;
  const auto quiet = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - *log_written_);
  if (quiet > slowest_sync) return std::nullopt;
  return std::max(first_look, quiet / 2);
}

void CommitListener::wait(std::optional<std::chrono::milliseconds> longest) {
  if (const auto look = next_look()) longest = std::min(*look, longest.value_or(*look));
  // A large transaction writes the log thousands of times a second. While it does, the clock alone wakes us.
  std::array<pollfd, 2> events{{{woken_.get(), POLLIN, 0}, {is_log_busy_ ? -1 : log_events_.get(), POLLIN, 0}}};
  poll(events.data(), events.size(), longest ? static_cast<int>(longest->count()) : -1);
  drain(woken_);
  is_log_busy_ = drain(log_events_);
  if (is_log_busy_) log_written_ = Clock::now();
}

}  // namespace tablecast::dataset
