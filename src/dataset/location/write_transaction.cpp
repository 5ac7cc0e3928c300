#include "dataset/location/write_transaction.h"

#include "base/ids.h"
#include "base/limits.h"
#include "base/retry.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/state_table.h"
#include "dataset/schema/object_value.h"

namespace tablecast::dataset {

using namespace db;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t recorded_bulk_bytes = 32 * limits::mebibyte;  // LIMIT

std::string mark_name(std::string_view name) { return formatted("mark:{}", name); }

// Reading the writer's row waits for a commit that is still on its way, and we hold the write lock, so the answer is
// final.
bool has_committed(LinkPool& pool, const std::string& token, const Error& cause) {
  Retry retry({.first = 100ms, .longest = 100ms, .patience = std::chrono::seconds(limits::database_connect_seconds)},
              pool.stop);
  retry.next_pause();  // The lost commit is the first fault, from which the patience counts.
  try {
    connect::throw_if_stopped(pool.stop);
    return retry.run([&] { return pool.connect(Workload::objects)->last_writer() == token; });
  } catch (const Error&) {
    throw UnknownOutcome(formatted("The write may or may not have been committed: the location gave no answer ({})",
                                   pool.redacted(cause).what()));
  }
}

}  // namespace

WriteTransaction::WriteTransaction(FairLock::Guard guard, std::unique_ptr<Link> link, std::string_view made_by,
                                   bool has_begun)
    : guard_(std::move(guard)), link_(std::move(link)), pool_(link_->pool()), made_by_(made_by) {
  if (!has_begun) link_->run(std::string(sql().dialect().begin_writing));
  if (link_->needs_writer_token()) {
    token_ = random_id();
    if (!link_->become_writer(token_)) {
      fail(Code::conflict, "This dataset's tables have been released for another to take. Nothing was written");
    }
  }
  time_ = now();
}

void WriteTransaction::read(std::size_t slot, const std::string& rest, const RowVisitor& visit) {
  link().read_objects(slot, rest, {}, visit);
}

bool WriteTransaction::needs_records() const { return !pool_.settings.captures; }

void WriteTransaction::record(std::size_t slot, Row before, Row after) {
  if (!needs_records() || reloads_.contains(slot)) return;
  bytes_ += row_bytes(before) + row_bytes(after);
  if (made_by_ == made_in_bulk && bytes_ > recorded_bulk_bytes) return record_reload(slot);
  changes_.push_back({slot, OwnedRow(before), OwnedRow(after)});
}

void WriteTransaction::record_reload(std::size_t slot) {
  if (!needs_records() || !reloads_.insert(slot).second) return;
  std::erase_if(changes_, [&](const RowChange& change) { return change.slot == slot; });
  changes_.push_back({slot});
}

std::optional<std::string> WriteTransaction::mark(std::string_view name) {
  return StateTable(link()).get(mark_name(name));
}

void WriteTransaction::set_mark(std::string_view name, const std::string& text) {
  StateTable(link()).set(mark_name(name), text);
}

void WriteTransaction::commit() {
  Outbox(link()).append(changes_, made_by_, time());
  try {
    link().run("COMMIT");
  } catch (const Error& error) {
    if (token_.empty() || error.code() == Code::invalid) throw;
    link_.reset();
    if (!has_committed(pool_, token_, error)) throw;
  }
  pool_.commits.notify();
}

}  // namespace tablecast::dataset
