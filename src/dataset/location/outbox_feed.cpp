#include "dataset/location/outbox_feed.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox.h"
#include "dataset/location/state_table.h"

namespace tablecast::dataset {

using namespace connect;
using namespace std::chrono_literals;

namespace {

constexpr auto trim_interval = 1000ms;
constexpr auto count_interval = 1000ms;  // LIMIT
constexpr auto trim_patience = 50ms;
constexpr std::int64_t entries_per_trim = 20'000;  // So that writers wait only briefly.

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

// Lets a feed sleep until there may be more in the outbox.
// Other processes' commits are noticed by their writes to SQLite's log. Such a write comes before the commit can be
// seen, and the step that makes it visible raises no event, so each is followed by looks at growing intervals.
class CommitListener {
 public:
  // `log` is the write-ahead log, if other processes' commits matter. It must exist.
  CommitListener(CommitNotifier& notifier, const std::optional<Path>& log, const std::stop_token& stop)
      : notifier_(notifier), woken_(new_event_counter()), on_stop_(stop, [this] { eventfd_write(woken_.get(), 1); }) {
    if (log) {
      log_events_ = Descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
      must_poll_ = !log_events_ || inotify_add_watch(log_events_.get(), log->c_str(), IN_MODIFY) < 0;
      log_written_ = Clock::now();  // A commit may be under way.
    }
    notifier_.add(woken_.get());
  }

  CommitListener(const CommitListener&) = delete;
  CommitListener& operator=(const CommitListener&) = delete;

  ~CommitListener() { notifier_.remove(woken_.get()); }

  // Returns once something may have been committed since the last call, on a stop request, or after `longest`.
  void wait(std::optional<std::chrono::milliseconds> longest) {
    if (const auto look = next_look()) longest = std::min(*look, longest.value_or(*look));
    // A large transaction writes the log thousands of times a second. While it does, the clock alone wakes us.
    std::array<pollfd, 2> events{{{woken_.get(), POLLIN, 0}, {is_log_busy_ ? -1 : log_events_.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), longest ? static_cast<int>(longest->count()) : -1);
    drain(woken_);
    is_log_busy_ = drain(log_events_);
    if (is_log_busy_) log_written_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<std::chrono::milliseconds> next_look() const {
    if (must_poll_) return polling_interval;
    if (!log_written_) return std::nullopt;
    const auto quiet = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - *log_written_);
    if (quiet > slowest_sync) return std::nullopt;
    return std::max(first_look, quiet / 2);
  }

  CommitNotifier& notifier_;
  Descriptor woken_;
  Descriptor log_events_;
  bool must_poll_ = false;  // The system has no inotify watch to spare.
  std::optional<Clock::time_point> log_written_;
  bool is_log_busy_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
};

// Follows the outbox on one connection.
class OutboxReader {
 public:
  OutboxReader(LinkPool& pool, const Session& session, ChangeSink& sink)
      : pool_(pool),
        session_(session),
        sink_(sink),
        link_(pool.connect(Workload::feed, session.stop)),
        outbox_(*link_) {}

  // If the connection or the outbox is no longer the same, gives the position from which a new reader must go on.
  std::optional<std::string> follow(const FeedStart& start) {
    resume(start.position);
    is_snapshot_ = start.snapshot;
    needs_every_table_ |= start.snapshot;
    for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) {
      sink_.describe(slot, {pool_.schemas[slot].columns(), {"id"}});
    }
    const auto& stop = link_->session().stop;
    CommitListener listener(pool_.commits, trigger_log_, stop);
    while (true) {
      throw_if_stopped(stop);
      advance();
      sink_.caught_up();
      if (start.until_caught_up) break;
      const bool is_trimming = Clock::now() >= next_trim_ && trim();
      if (!is_trimming) listener.wait(longest_wait());
      if (pool_.kind.is_server() && !is_intact()) return position();
    }
    while (trim()) {
    }
    return std::nullopt;
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool follows_triggers() const { return trigger_log_.has_value(); }

  std::optional<std::chrono::milliseconds> longest_wait() const {
    if (trimmed_ < delivered_) return trim_interval;
    if (owes_count_) return count_interval;
    return pool_.kind.is_server() ? std::optional(heartbeat_interval) : std::nullopt;
  }

  std::string position() const {
    return formatted("{}:{}:{}:{}", epoch_, stamp_, objects_ ? std::to_string(*objects_) : "", delivered_);
  }

  // After a failover or a restore, new writes may have used the lost numbers again before we look.
  bool has_lost(std::int64_t seq, std::string_view stamp) {
    const auto found = outbox_.stamp(seq);
    return found.empty() ? seq > outbox_.last() : !stamp.empty() && found != stamp;
  }

  // A server may close an idle connection. A pooler may keep one open across a failover.
  bool is_intact() {
    try {
      return !has_lost(delivered_, stamp_);
    } catch (const Error& error) {
      if (!error.is_passing()) throw;
      return false;
    }
  }

  std::optional<std::int64_t> seq_of(std::string_view position) const {
    const auto parts = split(position, ":");
    return parts.front() == epoch_ ? parse_integer(parts.back()) : std::nullopt;
  }

  void resume(const std::string& position) {
    StateTable state(*link_);
    epoch_ = state.get(state::epoch).value_or("");
    if (epoch_.empty())
      fail(Code::conflict,
           "The location no longer holds this dataset. To set it up again, run: tablecast dataset capture --full");
    trimmed_ = outbox_.trimmed_through();
    const auto seq = seq_of(position);
    if (const auto parts = split(position, ":"); seq && parts.size() == 4) {
      stamp_ = parts[1];
      if (follows_triggers()) objects_ = parse_integer(parts[2]);
    }
    owes_count_ = follows_triggers();
    const bool is_ahead = seq && has_lost(*seq, stamp_);
    // Numbers that were given out will be used again, and must not pass for the same changes.
    if (is_ahead) state.update(state::epoch, epoch_ = random_id());
    needs_every_table_ = !seq || is_ahead || *seq < trimmed_;
    if (needs_every_table_ && seq) {
      session_.log(formatted("Warning: the {} seems to have been restored from a backup. Loading every table again",
                             is_ahead ? "location" : "data folder"));
    }
    delivered_ = needs_every_table_ ? trimmed_ : *seq;
  }

  void advance() {
    auto last = outbox_.last();
    const bool has_moved = last != delivered_ || needs_every_table_;
    owes_count_ = follows_triggers() && (owes_count_ || has_moved) && (!objects_ || link_->can_hide_removals());
    const bool counts = owes_count_ && Clock::now() >= next_count_;
    if (!has_moved && !counts) return;
    std::map<std::size_t, Scan> loads;
    std::optional<std::int64_t> counted;
    if (counts || needs_every_table_ || !outbox_.reloads(delivered_, last).empty()) {
      link_->begin_snapshot();
      last = outbox_.last();
      const auto reloads = outbox_.reloads(delivered_, last);
      for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) {
        if (needs_every_table_ || reloads.contains(slot)) loads[slot] = scan_table(*link_, slot, session_.scratch);
      }
      if (follows_triggers()) counted = count_objects();
      link_->run("COMMIT");
    }
    // No query is open while the sink is called, as it may block for long.
    while (delivered_ < last) {
      const auto chunk = outbox_.read(delivered_, last);
      for (const auto& error : chunk.unreadable) skip_unreadable(error);
      for (const auto& entry : chunk.entries) deliver(entry);
      delivered_ = chunk.end;
    }
    if (counted && objects_ && *counted != *objects_ && loads.empty()) {
      session_.warn(
          "Objects have been removed with no event, as by a REPLACE that met a unique index. Loading every table "
          "again");
      needs_every_table_ = true;
      return advance();
    }
    if (counted) objects_ = counted;
    for (auto& [slot, rows] : loads) sink_.load(slot, std::move(rows));
    if (pool_.kind.is_server()) stamp_ = outbox_.stamp(delivered_);
    sink_.commit(position());
    needs_every_table_ = is_snapshot_ = false;
  }

  std::int64_t count_objects() {
    std::int64_t count = 0;
    for (std::size_t slot = 0; slot < pool_.schemas.size(); ++slot) {
      count +=
          parse_integer(link_->sql().select("SELECT count(*) FROM " + link_->table(slot).quoted_name)[0][0]).value();
    }
    owes_count_ = false;
    next_count_ = Clock::now() + count_interval;
    return count;
  }

  // The entry stays in the outbox, whatever is done to the row. Only a snapshot that a user asked for may skip it.
  void skip_unreadable(const Error& error) const {
    if (!is_snapshot_) fail(Code::diverged, "{}. Mend the row by SQL", error.what());
    session_.warn(formatted("{}. It makes no event", error.what()));
  }

  void deliver(const OutboxEntry& entry) {
    const auto add = [&](ChangeOp op, Row before, Row after) {
      sink_.add({entry.change.slot, op, before, after, entry.made_by, entry.made_at});
    };
    const auto before = entry.change.before.row();
    const auto after = entry.change.after.row();
    if (objects_) *objects_ += (after.empty() ? 0 : 1) - (before.empty() ? 0 : 1);
    if (!before.empty() && !after.empty() && before[0].as<Text>()->text == after[0].as<Text>()->text) {
      return add(ChangeOp::update, before, after);
    }
    if (!before.empty()) add(ChangeOp::remove, before, {});
    if (!after.empty()) add(ChangeOp::insert, {}, after);
  }

  // True if there is more to trim at once. It gives way to a long transaction, and is tried again later.
  bool trim() {
    next_trim_ = Clock::now() + trim_interval / 2;
    const auto durable = std::min(seq_of(sink_.durable_position()).value_or(0), delivered_);
    if (durable <= trimmed_) return false;
    const auto guard = pool_.write_lock.acquire_by(Clock::now() + trim_patience, link_->session().stop);
    if (!guard || !link_->try_begin_writing()) return false;
    const auto through = std::min(durable, trimmed_ + entries_per_trim);
    outbox_.trim(trimmed_, through);
    link_->run("COMMIT");
    trimmed_ = through;
    if (through < durable) next_trim_ = {};
    return through < durable;
  }

  LinkPool& pool_;
  const Session& session_;
  ChangeSink& sink_;
  std::unique_ptr<Link> link_;
  Outbox outbox_;
  const std::optional<Path> trigger_log_ = link_->trigger_capture_log();
  std::string epoch_;
  std::int64_t trimmed_ = 0;
  std::int64_t delivered_ = 0;
  std::string stamp_;  // Of the entry `delivered_`.
  bool needs_every_table_ = false;
  bool is_snapshot_ = false;
  Clock::time_point next_trim_;
  // Where triggers capture: how many objects there should be as of `delivered_`, which shows a removal that they
  // missed.
  std::optional<std::int64_t> objects_;
  bool owes_count_ = false;  // The tables must be counted, to compare with that.
  Clock::time_point next_count_;
};

class OutboxFeed final : public ChangeFeed {
 public:
  explicit OutboxFeed(std::shared_ptr<LinkPool> pool) : pool_(std::move(pool)) {}

  std::size_t slots() const override { return pool_->schemas.size(); }
  FeedShape shape() const override { return FeedShape::mirror; }

  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    pool_->redacting([&] {
      auto position = OutboxReader(*pool_, session, sink).follow(start);
      while (position) position = OutboxReader(*pool_, session, sink).follow({.position = *position});
    });
  }

  // Following creates nothing. The outbox goes with the dataset: see Location::release.
  void release(const Session& /*session*/, const std::string& /*notes*/) const override {}

 private:
  std::shared_ptr<LinkPool> pool_;
};

}  // namespace

std::shared_ptr<const ChangeFeed> outbox_feed(std::shared_ptr<LinkPool> pool) {
  return std::make_shared<OutboxFeed>(std::move(pool));
}

}  // namespace tablecast::dataset
