#include "connect/mysql/binlog/feed.h"

#include <algorithm>

#include "connect/mysql/binlog/log_stream.h"
#include "connect/mysql/binlog/requirements.h"
#include "connect/mysql/binlog/retention.h"
#include "connect/mysql/binlog/snapshot.h"

namespace tablecast::connect {
namespace mysql {
namespace {

using Start = MysqlFeedOptions::Start;

constexpr auto time_between_warnings = std::chrono::minutes(1);

// One call of follow().
class Following {
 public:
  Following(const MysqlFeedOptions& options, const Session& session, ChangeSink& sink)
      : options_(options),
        session_(session),
        sink_(sink),
        server_(session),
        watch_(inspected()),
        is_untouched_(watch_.tables.size()) {
    for (const auto& table : watch_.tables)
      table_names_.push_back(short_name(table.name.schema + '\0' + table.name.name));
  }

  void run(const FeedStart& start) {
    if (const auto kept = log_retention(server_); kept.is_in_doubt) session_.warn(kept.text);
    if (start.snapshot || (start.position.empty() && options_.start_from == Start::full)) {
      take_snapshot();
    } else if (start.position.empty()) {
      is_untouched_.assign(watch_.tables.size(), options_.start_from == Start::head);
      start_at({options_.start_from == Start::head ? server_.purged() : server_.committed(), server_.time()});
    } else if (auto position = Position::parse(start.position); needs_snapshot(position)) {
      session_.log("Taking a new snapshot, as the list of tables has changed");
      take_snapshot();
    } else {
      check_reachable(position);
      start_at(std::move(position));
      ask_for_last_again();
    }
    try {
      while (!read_log(start.until_caught_up)) take_snapshot();
    } catch (const Error& error) {
      if (error.code() != Code::diverged || !repeat_ || !server_.purged().contains(*repeat_)) throw;
      fail(Code::unavailable, "The source purged a binary log as it was opened");
    }
  }

 private:
  bool needs_keys() const { return options_.shape == FeedShape::mirror; }
  Watch inspected() { return inspect(server_, options_.tables, needs_keys()); }

  bool needs_snapshot(const Position& position) const {
    if (options_.start_from != Start::full) return false;
    if (options_.shape == FeedShape::mirror) return position.tables != table_names_;
    return !std::ranges::all_of(table_names_,
                                [&](const std::string& name) { return std::ranges::contains(position.tables, name); });
  }

  void check_reachable(const Position& position) {
    const auto logged = server_.logged();
    if (!logged.contains(position.gtids) || (position.gtids.empty() && position.server != server_.identity())) {
      fail(Code::diverged,
           "The source lacks transactions that were read from it: it has '{}', and the stored position is '{}'. It is "
           "another server, or was reset or restored",
           logged.text(), position.gtids.text());
    }
    if (const auto purged = server_.purged(); !position.gtids.contains(purged)) {
      fail(Code::diverged,
           "The source has purged binary logs that were not yet read: it has dropped '{}', and the stored position is "
           "'{}'",
           purged.text(), position.gtids.text());
    }
  }

  // So that the decoder can tell if it is still the same transaction.
  void ask_for_last_again() {
    const auto last = GtidSet(position_.gtids).take_last(server_.identity());
    if (last && !server_.purged().contains(*last)) repeat_ = last;
  }

  void take_snapshot() {
    auto snapshot = load_snapshot(server_, options_.tables, needs_keys(), sink_);
    watch_ = std::move(snapshot.watch);
    start_at(std::move(snapshot.position));
  }

  void start_at(Position position) {
    position_ = std::move(position);
    repeat_.reset();
    position_.server = server_.identity();
    position_.tables = table_names_;
    for (std::size_t slot = 0; slot < watch_.tables.size(); ++slot) sink_.describe(slot, watch_.tables[slot].current);
    sink_.commit(position_.text());
  }

  // False if it needs a new snapshot.
  bool read_log(bool until_caught_up) {
    const auto goal = server_.committed();
    const auto end = options_.until.empty() ? std::nullopt : std::optional(Position::parse(options_.until).gtids);
    if (end && position_.gtids.contains(*end)) return true;
    auto seen = position_.gtids;
    if (repeat_) seen.take_last(repeat_->source);
    LogStream stream(session_, watch_.is_mariadb, seen, true);
    Decoder decoder(watch_, server_.charsets(), position_, stream.starts_with_checksums(), listener());
    needs_reload_ = false;
    for (bool has_caught_up = false; !needs_reload_;) {
      const bool has_ended_one = decoder.read(*stream.next());
      throw_if_stopped(session_.stop);
      if (needs_reload_ || decoder.is_in_transaction()) continue;
      if (std::chrono::steady_clock::now() >= next_warning_) warn(decoder.take_impossible_dates());
      if (has_ended_one) {
        repeat_.reset();
        sink_.commit(decoder.position().text());
        if (end && decoder.position().gtids.contains(*end)) return true;
      }
      if (has_caught_up ? stream.has_more() : repeat_ || !decoder.position().gtids.contains(goal)) continue;
      has_caught_up = true;
      sink_.caught_up();
      if (until_caught_up) {
        warn(decoder.take_impossible_dates());
        return true;
      }
    }
    return false;
  }

  void warn(std::int64_t impossible_dates) {
    warn_of_impossible_dates(session_, impossible_dates);
    if (impossible_dates > 0) next_warning_ = std::chrono::steady_clock::now() + time_between_warnings;
  }

  LogListener listener() {
    return {.describe =
                [this](std::size_t slot, const FeedTable& table) {
                  is_untouched_[slot] = false;
                  sink_.describe(slot, table);
                },
            .add = [this](const Change& change) { sink_.add(change); },
            .redefine = [this](Statement::Kind kind, const Change& emptying) { redefine(kind, emptying); },
            .warn = [this](std::string_view text) { session_.log(formatted("Warning: {}", text)); }};
  }

  void redefine(Statement::Kind kind, const Change& emptying) {
    const auto table = watch_.tables[emptying.slot].name.shown();
    if (options_.reloads_after_ddl) {
      session_.log(formatted("Taking a new snapshot, as transaction {} redefined '{}'", emptying.transaction, table));
      needs_reload_ = true;
      return;
    }
    // Stops the feed if the table is gone, or can no longer be followed.
    watch_.tables[emptying.slot].disguises = inspected().tables[emptying.slot].disguises;
    if (kind == Statement::Kind::replace) {
      fail(Code::diverged,
           "Transaction {} renamed '{}', or swapped or dropped part of it, and the log does not say which rows came "
           "and went",
           emptying.transaction, table);
    }
    // A log often opens with DROP TABLE IF EXISTS.
    if (kind == Statement::Kind::drop && !is_untouched_[emptying.slot]) sink_.add(emptying);
  }

  const MysqlFeedOptions& options_;
  const Session& session_;
  ChangeSink& sink_;
  Server server_;
  Watch watch_;
  std::vector<bool> is_untouched_;  // For each slot, on a first start from the head: it has had no rows yet.
  std::vector<std::string> table_names_;
  Position position_;           // Where reading starts.
  std::optional<Gtid> repeat_;  // Of that position, until it has come again.
  bool needs_reload_ = false;
  std::chrono::steady_clock::time_point next_warning_;
};

class BinlogFeed final : public ChangeFeed {
 public:
  explicit BinlogFeed(MysqlFeedOptions options) : options_(std::move(options)) {}

  std::size_t slots() const override { return options_.tables.size(); }
  FeedShape shape() const override { return options_.shape; }
  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    Following(options_, session, sink).run(start);
  }
  void release(const Session& /*session*/, const std::string& /*notes*/) const override {}

 private:
  MysqlFeedOptions options_;
};

}  // namespace
}  // namespace mysql

std::unique_ptr<ChangeFeed> mysql_feed(MysqlFeedOptions options) {
  return std::make_unique<mysql::BinlogFeed>(std::move(options));
}

std::string check_mysql_feed(const Session& session) {
  mysql::Server server(session);
  mysql::inspect(server, {}, false);
  return formatted("{}. Its binary log can be followed, and {}", server.client().summary(),
                   mysql::log_retention(server).text);
}

}  // namespace tablecast::connect
