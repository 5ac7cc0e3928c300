#include "dataset/location/writing.h"

#include <set>

#include "base/ids.h"
#include "base/limits.h"
#include "base/retry.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/outbox.h"
#include "dataset/location/state_table.h"
#include "dataset/schema/object_value.h"

namespace tablecast::dataset {

using namespace connect::sql;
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

struct Writing::State {
  FairLock::Guard guard;  // First, so that it ends after the transaction does.
  std::unique_ptr<Link> link;
  LinkPool& pool;
  std::string_view made_by;
  std::string token;
  Timestamp time;
  std::vector<RowChange> changes;
  std::size_t bytes = 0;
  std::set<std::size_t> reloads;
};

Writing::Writing(FairLock::Guard guard, std::unique_ptr<Link> link, std::string_view made_by, bool has_begun) {
  auto& pool = link->pool();
  state_ = std::make_unique<State>(std::move(guard), std::move(link), pool, made_by);
  if (!has_begun) state_->link->run(std::string(sql().dialect().begin_writing));
  if (!pool.kind.is_embedded) {
    state_->token = random_id();
    if (!state_->link->become_writer(state_->token)) {
      fail(Code::conflict, "This dataset's tables have been released for another to take. Nothing was written");
    }
  }
  state_->time = now();
}

Writing::~Writing() = default;

SqlSession& Writing::sql() { return link().sql(); }
Link& Writing::link() { return *state_->link; }
const ObjectTable& Writing::table(std::size_t slot) { return link().table(slot); }
Timestamp Writing::time() const { return state_->time; }

void Writing::read(std::size_t slot, const std::string& rest, const RowVisitor& visit) {
  link().read_objects(slot, rest, {}, visit);
}

bool Writing::needs_records() const { return !state_->pool.settings.captures; }

void Writing::record(std::size_t slot, Row before, Row after) {
  if (!needs_records() || state_->reloads.contains(slot)) return;
  state_->bytes += row_bytes(before) + row_bytes(after);
  if (state_->made_by == made_in_bulk && state_->bytes > recorded_bulk_bytes) return record_reload(slot);
  state_->changes.push_back({slot, OwnedRow(before), OwnedRow(after)});
}

void Writing::record_reload(std::size_t slot) {
  if (!needs_records() || !state_->reloads.insert(slot).second) return;
  std::erase_if(state_->changes, [&](const RowChange& change) { return change.slot == slot; });
  state_->changes.push_back({slot});
}

std::optional<std::string> Writing::mark(std::string_view name) { return StateTable(link()).get(mark_name(name)); }

void Writing::set_mark(std::string_view name, const std::string& text) {
  StateTable(link()).set(mark_name(name), text);
}

void Writing::commit() {
  auto& pool = state_->pool;
  Outbox(link()).append(state_->changes, state_->made_by, time());
  try {
    link().run("COMMIT");
  } catch (const Error& error) {
    if (pool.kind.is_embedded || error.code() == Code::invalid) throw;
    state_->link.reset();
    if (!has_committed(pool, state_->token, error)) throw;
  }
  pool.commits.notify();
}

std::unique_ptr<Link> Writing::take_link() { return std::move(state_->link); }

}  // namespace tablecast::dataset
