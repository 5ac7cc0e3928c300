#include "dataset/location/outbox_feed.h"

#include <map>

#include "base/ids.h"
#include "base/text.h"
#include "dataset/location/outbox.h"
#include "dataset/location/site.h"
#include "dataset/location/state_table.h"

namespace tablecast::dataset {

using namespace connect;
using namespace std::chrono_literals;

namespace {

constexpr auto trim_interval = 1000ms;
constexpr auto trim_patience = 50ms;
constexpr std::int64_t entries_per_trim = 20'000;  // So that writers wait only briefly.

class Follower {
 public:
  Follower(Site& site, const Session& session, ChangeSink& sink)
      : site_(site),
        session_(session),
        sink_(sink),
        link_(site.connect(Purpose::feed, session.stop)),
        outbox_(*link_) {}

  void follow(const FeedStart& start) {
    resume(start.position);
    needs_every_table_ |= start.snapshot;
    for (std::size_t slot = 0; slot < site_.schemas.size(); ++slot) {
      sink_.describe(slot, {site_.schemas[slot].columns(), {"id"}});
    }
    const auto& stop = link_->session().stop;
    CommitWatch watch(site_.commits, others_log(), stop);
    while (true) {
      throw_if_stopped(stop);
      advance();
      sink_.caught_up();
      if (start.until_caught_up) break;
      const bool is_trimming = Clock::now() >= next_trim_ && trim();
      if (!is_trimming) watch.wait(trimmed_ < handed_ ? std::optional(trim_interval) : std::nullopt);
    }
    while (trim()) {
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Path> others_log() const {
    if (!site_.settings.captures || !site_.kind.is_embedded) return std::nullopt;
    return site_.settings.connection.get("path") + "-wal";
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
    const bool is_ahead = seq && *seq > outbox_.last();
    // Numbers that were given out will be used again, and must not pass for the same changes.
    if (is_ahead) state.update(state::epoch, epoch_ = random_id());
    needs_every_table_ = !seq || is_ahead || *seq < trimmed_;
    if (needs_every_table_ && seq) {
      session_.log(formatted("Warning: the {} seems to have been restored from a backup. Loading every table again",
                             is_ahead ? "location" : "data folder"));
    }
    handed_ = needs_every_table_ ? trimmed_ : *seq;
  }

  void advance() {
    auto last = outbox_.last();
    if (last == handed_ && !needs_every_table_) return;
    std::map<std::size_t, Scan> loads;
    if (needs_every_table_ || !outbox_.reloads(handed_, last).empty()) {
      link_->begin_snapshot();
      last = outbox_.last();
      const auto reloads = outbox_.reloads(handed_, last);
      for (std::size_t slot = 0; slot < site_.schemas.size(); ++slot) {
        if (needs_every_table_ || reloads.contains(slot)) loads[slot] = scan_table(*link_, slot, session_.scratch);
      }
      link_->run("COMMIT");
    }
    // No query is open while the sink is called, as it may block for long.
    while (handed_ < last) {
      const auto chunk = outbox_.read(handed_, last);
      for (const auto& entry : chunk.entries) hand_over(entry);
      handed_ = chunk.end;
    }
    for (auto& [slot, rows] : loads) sink_.load(slot, std::move(rows));
    sink_.commit(formatted("{}:{}", epoch_, handed_));
    needs_every_table_ = false;
  }

  void hand_over(const OutboxEntry& entry) {
    const auto add = [&](ChangeOp op, sql::Row before, sql::Row after) {
      sink_.add({entry.change.slot, op, before, after, entry.made_by, entry.made_at});
    };
    const auto before = entry.change.before.row();
    const auto after = entry.change.after.row();
    if (!before.empty() && !after.empty() && before[0].as<sql::Text>()->text == after[0].as<sql::Text>()->text) {
      return add(ChangeOp::update, before, after);
    }
    if (!before.empty()) add(ChangeOp::remove, before, {});
    if (!after.empty()) add(ChangeOp::insert, {}, after);
  }

  // True if there is more to trim at once. It gives way to a long transaction, and is tried again later.
  bool trim() {
    next_trim_ = Clock::now() + trim_interval / 2;
    const auto durable = std::min(seq_of(sink_.durable_position()).value_or(0), handed_);
    if (durable <= trimmed_) return false;
    const auto turn = site_.writers.take_by(Clock::now() + trim_patience, link_->session().stop);
    if (!turn || !begin_trimming()) return false;
    const auto through = std::min(durable, trimmed_ + entries_per_trim);
    outbox_.trim(trimmed_, through);
    link_->run("COMMIT");
    trimmed_ = through;
    if (through < durable) next_trim_ = {};
    return through < durable;
  }

  bool begin_trimming() {
    try {
      link_->run(std::string(link_->sql().dialect().begin_writing));
      return true;
    } catch (const Error& error) {
      // Another process is writing to the file.
      if (site_.kind.is_embedded && error.is_passing()) return false;
      throw;
    }
  }

  Site& site_;
  const Session& session_;
  ChangeSink& sink_;
  std::unique_ptr<Link> link_;
  Outbox outbox_;
  std::string epoch_;
  std::int64_t trimmed_ = 0;
  std::int64_t handed_ = 0;
  bool needs_every_table_ = false;
  Clock::time_point next_trim_;
};

class OutboxFeed final : public ChangeFeed {
 public:
  explicit OutboxFeed(std::shared_ptr<Site> site) : site_(std::move(site)) {}

  std::size_t slots() const override { return site_->schemas.size(); }
  FeedShape shape() const override { return FeedShape::mirror; }

  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    site_->redacting([&] { Follower(*site_, session, sink).follow(start); });
  }

  // Following creates nothing. The outbox goes with the dataset: see Location::release.
  void release(const Session& /*session*/, const std::string& /*notes*/) const override {}

 private:
  std::shared_ptr<Site> site_;
};

}  // namespace

std::shared_ptr<const ChangeFeed> outbox_feed(std::shared_ptr<Site> site) {
  return std::make_shared<OutboxFeed>(std::move(site));
}

}  // namespace tablecast::dataset
