// A transaction's outcome is saved before the location commits, and the commit carries the transaction's id. So after
// any fault the record and the location together tell what happened, and the completed event is written once, with it.
#include "dataset/bulk/transactions.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/log.h"
#include "base/mutex.h"
#include "base/retry.h"
#include "dataset/bulk/attempt.h"
#include "engine/scheduling/server_pause.h"

namespace tablecast::dataset {

using namespace bulk;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t kept_transactions = 1'000;  // LIMIT
constexpr int most_passing_faults = 3;            // LIMIT

}  // namespace

struct Transactions::State {
  State(TransactionSettings given, Location& location, events::Topics& topics, Home home)
      : settings(std::move(given)), location(location), topics(topics), home(std::move(home)) {
    std::vector<Record> records;
    for (const auto& [name, mark] : topics.marks(mark_name(""))) records.push_back(from_mark(mark));
    std::ranges::sort(records, {}, &Record::number);
    for (auto& record : records) {
      last_number = record.number;
      record.status == Status::running ? waiting.push_back(std::move(record)) : completed.push_back(record.id);
    }
    if (!settings.is_paused) worker = std::jthread([this](const std::stop_token& stop) { work(stop); });
  }

  std::string mark_name(const std::string& id) const { return formatted("{}transaction/{}", settings.mark_prefix, id); }

  events::Append saving(const Record& record) const {
    return {.project = settings.project, .marks = {{mark_name(record.id), to_mark(record)}}};
  }

  events::Append announcing(const Record& record, const std::string& event) const {
    auto append = saving(record);
    if (settings.topic) {
      append.events.push_back(
          {*settings.topic, {event, settings.dataset, "", record.id, event_body(record, settings.dataset)}});
    }
    return append;
  }

  void check_places(const std::vector<Action>& actions) const {
    std::set<std::string> exported;
    for (std::size_t i = 0; i < actions.size(); ++i) {
      at_place(formatted("Action {}", i + 1), [&] {
        const auto [data_location, path] = find_data_place(settings.data_locations, actions[i].uri, home);
        const auto& connection = data_location.connection;
        const auto folder = formatted("{}:{}:{}", connection.find("bucket").value_or(""),
                                      connection.find("base_path").value_or(""), path);
        // Files are read before anything is written, so the action would not see the export.
        if (exported.contains(folder)) fail(Code::invalid, "An earlier action exports to '{}'", actions[i].uri);
        if (actions[i].is_export()) exported.insert(folder);
      });
    }
  }

  void work(const std::stop_token& stop) {
    Lock lock(mutex);
    while (changed.wait(lock, stop, [&]() REQUIRES(mutex) { return !waiting.empty(); }) && !stop.stop_requested()) {
      auto record = waiting.front();
      lock.unlock();
      carry_out({location, settings.data_locations, home, stop}, record);
      lock.lock();
    }
  }

  // Goes on until the transaction completes or the server stops. While the location cannot say whether it committed,
  // no answer would be true, so there is no last try.
  void carry_out(const Workplace& workplace, Record& record) {
    int faults = 0;
    Retry retry({.first = 250ms, .longest = 10s});
    while (!workplace.stop.stop_requested()) {
      try {
        if (record.outcome && !has_committed(workplace, record)) withdraw(workplace, record);
        if (!record.outcome && !record.error) try_once(workplace, record, faults);
        if (record.outcome) publish(workplace, record);
        return complete(record);
      } catch (...) {
        const auto error = redacted(current_error());
        if (error.code() != Code::canceled) log_error(formatted("Transaction {} waits: {}", record.id, error.what()));
      }
      sleep_unless_stopped(*retry.next_pause(), workplace.stop);
    }
  }

  // Leaves the record with a committed outcome or with an error, or else throws.
  void try_once(const Workplace& workplace, Record& record, int& faults) {
    if (record.attempts >= limits::interruptions) {
      record.error.emplace(Code::unavailable, formatted("It was interrupted {} times", record.attempts));
      return;
    }
    ++record.attempts;
    topics.append(saving(record));
    try {
      attempt(workplace, record, [&](const Outcome& outcome) {
        record.outcome = outcome;
        topics.append(saving(record));
      });
    } catch (const UnknownOutcome&) {
      throw;
    } catch (...) {
      const auto error = redacted(current_error());
      if (record.outcome && record.only_exports()) throw;
      if (record.outcome) withdraw(workplace, record);
      if (error.code() == Code::canceled || (error.is_passing() && ++faults < most_passing_faults)) throw;
      record.error = error;
    }
  }

  // For an outcome that was not committed.
  void withdraw(const Workplace& workplace, Record& record) {
    discard_exports(workplace, record, *record.outcome);
    record.outcome.reset();
    topics.append(saving(record));
  }

  void publish(const Workplace& workplace, Record& record) {
    try {
      publish_exports(workplace, record, *record.outcome);
    } catch (const Error& error) {
      if (error.is_passing() || error.code() == Code::canceled) throw;
      discard_exports(workplace, record, *record.outcome);
      // FAILURE promises that no object changed, which is past saying if some did.
      record.error = record.only_exports() ? error : error.at("The objects were written, but an export was not");
      if (record.only_exports()) record.outcome.reset();
    }
  }

  void complete(Record record) {
    record.status = record.outcome ? Status::success : Status::failure;
    record.completed = now();
    if (record.outcome) record.outcome->files.clear();
    auto append = announcing(record, "TransactionCompletedEvent");
    const bool is_full = completed.size() >= kept_transactions;
    if (is_full) append.marks[mark_name(completed.front())] = std::nullopt;

    const Lock lock(mutex);
    topics.append(append);
    if (is_full) completed.pop_front();
    completed.push_back(record.id);
    waiting.pop_front();
  }

  Error redacted(const Error& error) const { return {error.code(), location.redact(error.what())}; }

  const TransactionSettings settings;
  Location& location;
  events::Topics& topics;
  const Home home;
  std::deque<std::string> completed;  // Oldest first. The worker's own.

  Mutex mutex;
  std::condition_variable_any changed;
  std::deque<Record> waiting GUARDED_BY(mutex);  // The first is in progress.
  std::int64_t last_number GUARDED_BY(mutex) = 0;

  std::jthread worker;  // Last, so that it ends first.
};

Transactions::Transactions(TransactionSettings settings, Location& location, events::Topics& topics, const Home& home)
    : state_(std::make_unique<State>(std::move(settings), location, topics, home)) {}

Transactions::~Transactions() = default;

Json Transactions::start(const Json& request) {
  auto& state = *state_;
  if (state.settings.is_paused) engine::fail_as_paused("it starts no bulk transaction");
  state.settings.admit();
  auto record = parse_request(request);
  state.check_places(record.actions);
  record.id = random_id();
  record.started = now();

  const Lock lock(state.mutex);
  if (state.waiting.size() >= limits::waiting_transactions) {
    fail(Code::unavailable, "{} transactions are waiting already. Try again when one has completed",
         state.waiting.size());
  }
  record.number = ++state.last_number;
  state.topics.append(state.announcing(record, "TransactionStartedEvent"));
  state.waiting.push_back(record);
  state.changed.notify_all();
  return report_of(record);
}

Json Transactions::report(const std::string& id) {
  const auto mark = is_random_id(id) ? state_->topics.mark(state_->mark_name(id)) : std::nullopt;
  if (!mark) fail(Code::not_found, "There is no transaction '{:.64}' among the last {}", id, kept_transactions);
  return report_of(from_mark(*mark));
}

}  // namespace tablecast::dataset
