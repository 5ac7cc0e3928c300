#include "events/backlog.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::events {

using catalog::Query;
using catalog::Transaction;

std::optional<std::int64_t> Backlog::cursor() const {
  return file_.reader.value<std::int64_t>("SELECT delivered FROM topics WHERE key = ?", key_);
}

std::int64_t Backlog::cursor_in_transaction() {
  const auto delivered = file_.writer.value<std::int64_t>("SELECT delivered FROM topics WHERE key = ?", key_);
  if (!delivered) fail(Code::conflict, "It is a built-in topic, which delivers to nobody");
  return *delivered;
}

std::int64_t Backlog::parked_count() const {
  return *file_.reader.value<std::int64_t>("SELECT count(*) FROM parked WHERE topic = ?", key_);
}

std::vector<ParkedEvent> Backlog::parked(std::int64_t after, std::int64_t limit) const {
  std::vector<ParkedEvent> page;
  std::size_t bytes = 0;
  for (Query row(file_.reader,
                 "SELECT seq, id, time, name, dataset, schema, subject, body, reason FROM parked "
                 "WHERE topic = ? AND seq > ? ORDER BY seq LIMIT ?",
                 key_, after, limit);
       !is_page_full(bytes) && row.next();) {
    page.push_back({read_event(row), row.read<std::string>()});
    bytes += page.back().body.size();
  }
  return page;
}

Backlog::Batch Backlog::next() const {
  Batch batch{.is_resend = true};
  std::size_t bytes = 0;
  for (Query row(file_.reader,
                 "SELECT seq, id, time, name, dataset, schema, subject, body FROM parked "
                 "WHERE topic = ? AND is_resending = 1 ORDER BY seq LIMIT ?",
                 key_, limits::page_events);
       !is_page_full(bytes) && row.next();) {
    bytes += batch.events.emplace_back(read_event(row)).body.size();
  }
  return batch.events.empty() ? Batch{log_.read(cursor(), limits::page_events)} : batch;
}

void Backlog::settle(std::span<const StoredEvent> events, std::span<const std::optional<std::string>> reasons,
                     bool is_resend) {
  if (events.empty()) return;
  auto& writer = file_.writer;
  Transaction transaction(writer, Transaction::Durability::deferred);
  if (!is_resend) {
    // A person has moved the cursor since these were read, and that stands.
    if (cursor_in_transaction() != events.front().seq - 1) return;
    writer.execute("UPDATE topics SET delivered = ? WHERE key = ?", events.back().seq, key_);
  }
  for (std::size_t i = 0; i < events.size(); ++i) {
    const StoredEvent& event = events[i];
    if (!reasons[i]) {
      writer.execute("DELETE FROM parked WHERE topic = ? AND seq = ?", key_, event.seq);
    } else if (is_resend) {
      writer.execute("UPDATE parked SET is_resending = 0, reason = ? WHERE topic = ? AND seq = ?", reasons[i], key_,
                     event.seq);
    } else {
      writer.execute("INSERT OR REPLACE INTO parked VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)", key_, event.seq,
                     reasons[i], event.time, event.id, event.name, event.dataset, event.schema, event.subject,
                     event.body);
    }
  }
  transaction.commit();
}

std::int64_t Backlog::resend_parked(std::optional<std::int64_t> only) {
  auto& writer = file_.writer;
  Transaction transaction(writer);
  cursor_in_transaction();
  writer.execute("UPDATE parked SET is_resending = 1 WHERE topic = ? AND seq = coalesce(?, seq)", key_, only);
  const auto count = *writer.value<std::int64_t>("SELECT changes()");
  if (only && count == 0) fail(Code::not_found, "Event {} is not parked", *only);
  transaction.commit();
  return count;
}

std::int64_t Backlog::rewind(std::int64_t after) {
  Transaction transaction(file_.writer);
  const auto delivered = cursor_in_transaction();
  if (after > delivered) fail(Code::conflict, "Delivery has only reached event {}, so it cannot go back", delivered);
  if (const auto dropped = log_.dropped(); after < dropped) {
    fail(Code::conflict, "Retention has dropped events {0} to {1}. To resend the rest, start after {1}", after + 1,
         dropped);
  }
  file_.writer.execute("UPDATE topics SET delivered = ? WHERE key = ?", after, key_);
  transaction.commit();
  return delivered - after;
}

std::int64_t Backlog::discard(std::int64_t through) {
  auto& writer = file_.writer;
  Transaction transaction(writer);
  if (through > log_.last()) fail(Code::not_found, "There is no event {}. The last is {}", through, log_.last());
  const auto delivered = writer.value<std::int64_t>("SELECT delivered FROM topics WHERE key = ?", key_);
  const auto settled = std::min(through, delivered.value_or(through));
  const auto parked =
      *writer.value<std::int64_t>("SELECT count(*) FROM parked WHERE topic = ? AND seq <= ?", key_, settled);
  writer.execute("DELETE FROM parked WHERE topic = ? AND seq <= ?", key_, through);
  writer.execute("UPDATE topics SET delivered = max(delivered, ?) WHERE key = ?", through, key_);
  transaction.commit();
  return parked + through - settled;
}

}  // namespace tablecast::events
