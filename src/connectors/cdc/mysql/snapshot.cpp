#include "connectors/cdc/mysql/snapshot.h"

#include <algorithm>

#include "base/limits.h"
#include "base/retry.h"
#include "base/text.h"
#include "connectors/cdc/mysql/requirements.h"
#include "connectors/cdc/mysql/server.h"
#include "db/mysql/reader.h"
#include "value/value_text.h"

namespace tablecast::connect::mysql {

using namespace db;
using namespace std::chrono_literals;

namespace {

constexpr std::int64_t most_recent_bytes = 64 * limits::mebibyte;  // LIMIT
constexpr int tries_for_a_quiet_moment = 200;                      // LIMIT
constexpr std::string_view begin = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

// One table's rows that the snapshot may or may not have seen change. It passes the others on to a frame.
class RecentRows final : public RowSink {
 public:
  RecentRows(const Session& session, const WatchedTable& watched) : frame_(session, watched.choices) {
    const FeedTable& table = watched.current;
    for (std::size_t i = 0; i < table.schema.size(); ++i) {
      if (std::ranges::contains(table.keys, table.schema[i].name)) keys_.push_back(i);
    }
  }

  // Returns about how many bytes that took.
  std::size_t apply(const Change& change) {
    const auto row_at = [this](Row row) -> auto& {
      return rows_[key([row](std::size_t i, Arena&) { return row[i]; })];
    };
    if (!change.before.empty()) row_at(change.before).clear();
    std::size_t bytes = (change.before.size() + change.after.size()) * sizeof(Value);
    if (change.after.empty()) return bytes;
    auto& row = row_at(change.after);
    row.assign(change.after.begin(), change.after.end());
    const auto keep = [&](std::string_view& view) { bytes += (view = kept_.new_text() = view).size(); };
    for (auto& value : row) {
      if (auto* text = std::get_if<Text>(&value)) keep(text->text);
      if (auto* binary = std::get_if<Bytes>(&value)) keep(binary->bytes);
      if (auto* decimal = std::get_if<Decimal>(&value)) keep(decimal->digits);
    }
    return bytes;
  }

  std::optional<ColumnType> override_for(std::string_view column) const override { return frame_.override_for(column); }
  void start(const Schema& schema) override { frame_.start(schema); }
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override {
    if (rows_.empty() || !rows_.contains(key(cell))) frame_.add(cell);
  }

  Scan finish() {
    for (const auto& [key, row] : rows_) {
      if (!row.empty()) frame_.add([&row](std::size_t i, Arena&) { return row[i]; });
    }
    return frame_.finish();
  }

 private:
  std::string key(const std::function<Value(std::size_t, Arena&)>& cell) const {
    std::string key;
    Arena arena;
    for (const auto i : keys_) {
      const auto value = cell(i, arena);
      const auto start = key.size();
      if (const auto* binary = value.as<Bytes>()) {
        key += binary->bytes;  // The reader gives these as text.
      } else if (!value.is_null()) {
        append_text(key, value);
      }
      key += ':' + std::to_string(key.size() - start) + ';';
    }
    return key;
  }

  std::vector<std::size_t> keys_;
  std::map<std::string, std::vector<Value>> rows_;  // Empty once deleted.
  Arena kept_;
  cdc::SnapshotRows frame_;
};

// Moves the position past all of `end`. Returns the number of impossible dates.
std::int64_t read_recent(Server& server, Snapshot& snapshot, const GtidSet& end, std::deque<RecentRows>& recent) {
  const auto& tables = snapshot.watch.tables;
  const auto start_again = [&](std::size_t slot, std::string_view cause) {
    fail(Code::unavailable, "The snapshot must start again, as '{}' {}", tables[slot].name.shown(), cause);
  };
  std::int64_t bytes = 0;
  const LogListener listener{
      .describe =
          [&](std::size_t slot, const FeedTable& table) {
            if (table != tables[slot].current) start_again(slot, "was altered");
            if (table.keys.empty()) start_again(slot, "is written without a pause. A primary key would allow that");
          },
      .add =
          [&](const Change& change) {
            if (change.op == ChangeOp::truncate) start_again(change.slot, "was truncated");
            bytes += static_cast<std::int64_t>(recent[change.slot].apply(change));
            if (bytes > most_recent_bytes) start_again(change.slot, "had a large change at that moment");
          },
      .redefine = [&](Statement::Kind /*kind*/, const Change& change) { start_again(change.slot, "was altered"); },
      .write_elsewhere = std::bind_front(check_reach, std::ref(server))};
  LogStream stream(server.session(), false, snapshot.position.gtids, false);
  Decoder decoder(snapshot.watch, server.charsets(), snapshot.position, stream.starts_with_checksums(), listener);
  try {
    // An id that a session has reserved may never be logged.
    while (const auto event = stream.next()) {
      if (decoder.read(*event) && decoder.position().gtids.contains(end)) break;
    }
  } catch (const Error& error) {
    if (error.code() != Code::diverged) throw;
    fail(Code::unavailable, "The snapshot must start again. {}", error.what());
  }
  if (decoder.is_in_transaction()) fail(Code::unavailable, "The source stopped sending its binary log");
  snapshot.position = decoder.position();
  return decoder.take_impossible_dates();
}

// The transactions that a snapshot certainly sees, and on MySQL all those that it may see.
struct Bracket {
  GtidSet seen;
  GtidSet perhaps_seen;
};

Bracket start_transaction(Server& server) {
  auto& client = server.client();
  if (server.is_mariadb()) {
    client.execute(begin);
    std::map<std::string, std::string> status;
    for (const auto& row : client.select("SHOW STATUS LIKE 'binlog_snapshot_%'")) status[to_lower(row[0])] = row.at(1);
    const auto place = client.select(formatted(
        "SELECT place, place IS NULL FROM (SELECT BINLOG_GTID_POS({}, {}) AS place) AS t",
        db::mysql::literal(status["binlog_snapshot_file"]), db::mysql::literal(status["binlog_snapshot_position"])));
    if (place.at(0).at(1) == "1") fail(Code::unavailable, "The source did not tell the snapshot's place in its log");
    return {GtidSet::parse(place[0][0])};
  }
  // An empty bracket saves reading the log, and is all that can be exact for a busy table with no key.
  for (int tries = 1;; ++tries) {
    Bracket bracket{server.committed()};
    client.execute(begin);
    bracket.perhaps_seen = server.logged();
    if (bracket.seen.contains(bracket.perhaps_seen) || tries == tries_for_a_quiet_moment) return bracket;
    client.execute("ROLLBACK");
  }
}

}  // namespace

Snapshot read_snapshot(Server& server, const MysqlFeedOptions& options, const GtidSet& after) {
  const auto& session = server.session();
  auto [seen, perhaps_seen] = start_transaction(server);
  // The log is sent a moment before its transactions can be seen.
  Retry retry({.first = 10ms, .longest = 10ms, .tries = tries_for_a_quiet_moment}, session.stop);
  while (!seen.contains(after) && !perhaps_seen.contains(after)) {
    if (!retry.wait()) fail(Code::unavailable, "The source has yet to commit what it has logged");
    server.client().execute("ROLLBACK");
    auto again = start_transaction(server);
    seen = std::move(again.seen);
    perhaps_seen = std::move(again.perhaps_seen);
  }
  Snapshot snapshot{inspect(server, options), {seen, server.time()}};
  std::deque<RecentRows> recent;
  for (const auto& table : snapshot.watch.tables) recent.emplace_back(session, table);
  auto impossible_dates = seen.contains(perhaps_seen) ? 0 : read_recent(server, snapshot, perhaps_seen, recent);

  for (std::size_t slot = 0; slot < recent.size(); ++slot) {
    const auto& table = snapshot.watch.tables[slot];
    at_place(formatted("Table '{}'", table.name.shown()), [&] {
      impossible_dates += read_query(server.client(), {{select_all(table)}}, recent[slot]);
      auto rows = recent[slot].finish();
      session.log(formatted("The snapshot of '{}' has {}", table.name.shown(), counted(rows.rows, "row")));
      snapshot.rows.push_back(std::move(rows));
    });
  }
  server.client().execute("ROLLBACK");
  warn_of_impossible_dates(session, impossible_dates);
  return snapshot;
}

void warn_of_impossible_dates(const Session& session, std::int64_t count) {
  if (count > 0) session.warn(db::mysql::impossible_dates_warning(count));
}

}  // namespace tablecast::connect::mysql
