#include "events/topic_log.h"

#include <algorithm>

#include "base/error.h"

namespace tablecast::events {

using catalog::Query;
using catalog::Transaction;

TopicLog::TopicLog(EventFile& file, TopicKey key)
    : file_(file),
      key_(key),
      last_(*file.writer.value<std::int64_t>(
          "SELECT coalesce((SELECT max(place) FROM events WHERE place BETWEEN ?1 AND ?2) - ?1, dropped) "
          "FROM topics WHERE key = ?3",
          base_of(key), base_of(key) + seqs_per_topic - 1, key)) {}

std::int64_t TopicLog::last() const {
  const std::scoped_lock lock(mutex_);
  return last_;
}

std::int64_t TopicLog::dropped() const {
  return *file_.reader.value<std::int64_t>("SELECT dropped FROM topics WHERE key = ?", key_);
}

std::optional<Timestamp> TopicLog::time_of(std::int64_t seq) const {
  return file_.reader.value<Timestamp>("SELECT time FROM events WHERE place = ?", base_of(key_) + seq);
}

void TopicLog::insert(std::int64_t seq, const Event& event, Timestamp time) {
  file_.writer.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", base_of(key_) + seq, time, random_id(),
                       event.name, event.dataset, event.schema, event.subject, event.body);
}

void TopicLog::announce(std::int64_t last) {
  {
    const std::scoped_lock lock(mutex_);
    last_ = last;
  }
  grown_.notify_all();
}

std::vector<StoredEvent> TopicLog::read(std::optional<std::int64_t> after, std::int64_t limit) const {
  const std::int64_t newest = last();
  if (after.value_or(0) >= newest) return {};
  std::vector<StoredEvent> page;
  std::size_t bytes = 0;
  for (Query row(file_.reader,
                 "SELECT place - ?1, id, time, name, dataset, schema, subject, body FROM events "
                 "WHERE place > ?1 + ?2 AND place <= ?1 + ?3 ORDER BY place LIMIT ?4",
                 base_of(key_), after.value_or(0), newest, limit);
       !is_page_full(bytes) && row.next();) {
    bytes += page.emplace_back(read_event(row)).body.size();
  }
  if (after && (page.empty() || page.front().seq != *after + 1)) {
    fail(Code::conflict, "Retention has dropped events {0} to {1}. To go on without them, read after {1}", *after + 1,
         dropped());
  }
  return page;
}

bool TopicLog::wait(std::int64_t after, std::chrono::milliseconds patience, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  return grown_.wait_for(lock, stop, patience, [&] { return last_ > after; });
}

std::optional<Timestamp> TopicLog::trim(const Retention& retention) {
  // Few enough that an append behind them hardly waits.
  constexpr std::int64_t events_per_step = 500;
  if (!retention.count && !retention.age) return std::nullopt;
  const std::int64_t base = base_of(key_);
  std::int64_t through = 0;
  std::optional<Timestamp> due;
  for (Query row(file_.reader,
                 "SELECT place - ?1, time FROM topics, events WHERE key = ?2 AND place > ?1 + dropped "
                 "AND place <= ?1 + min(?3, coalesce(delivered, ?3)) ORDER BY place LIMIT ?4",
                 base, key_, last() - retention.count.value_or(0), events_per_step);
       !due && row.next();) {
    const auto seq = row.read<std::int64_t>();
    if (const auto time = row.read<Timestamp>(); retention.age && time + *retention.age > now()) {
      due = time + *retention.age;
    } else {
      through = seq;
    }
  }
  if (through == 0) return due;

  Transaction transaction(file_.writer, Transaction::Durability::deferred);
  // A resend may have moved the cursor back meanwhile.
  through = *file_.writer.value<std::int64_t>(
      "UPDATE topics SET dropped = min(?1, coalesce(delivered, ?1)) WHERE key = ?2 RETURNING dropped", through, key_);
  file_.writer.execute("DELETE FROM events WHERE place BETWEEN ? AND ?", base, base + through);
  transaction.commit();
  return due.value_or(now());
}

}  // namespace tablecast::events
