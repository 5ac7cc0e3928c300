#include "events/topics.h"

#include <ranges>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "events/deliverer.h"
#include "events/sweeper.h"

namespace tablecast::events {
namespace {

using catalog::Query;
using catalog::Transaction;

constexpr std::string_view default_retention = "7d";

struct Topic {
  Topic(EventFile& file, TopicKey key) : log(file, key), backlog(file, key, log) {}

  TopicLog log;
  Backlog backlog;

  // Guarded by State::mutex.
  std::string kind;
  std::string retention;
  std::optional<TopicDefinition> definition;  // Nothing while no dataset names it.
  std::unique_ptr<Deliverer> deliverer;
};

}  // namespace

// Locks are taken in this order: `defining`, the writer's, `mutex`. No disk or network is waited for under `mutex`.
struct Topics::State {
  explicit State(const Home& home) : file(home.events()), sweeper([this] { return sweep(); }) {}

  Topic& find(const TopicName& name) {
    const std::scoped_lock lock(mutex);
    if (const auto found = topics.find(name); found != topics.end()) return found->second;
    std::vector<std::string> names;
    for (const auto& [other, topic] : topics) {
      if (other.project == name.project) names.push_back(other.name);
    }
    fail(Code::not_found, "Topic '{}' does not exist{}", name.name, suggestion(name.name, names));
  }

  void load() {
    for (Query row(file.writer, "SELECT key, project, name, kind, retention FROM topics"); row.next();) {
      const auto key = row.read<TopicKey>();
      const TopicName name{row.read<ProjectKey>(), row.read<std::string>()};
      const std::scoped_lock lock(mutex);
      Topic& topic = topics.try_emplace(name, file, key).first->second;
      topic.kind = row.read<std::string>();
      topic.retention = row.read<std::string>();
    }
  }

  // A topic that gains a receiver sends it only what comes later.
  void store(const std::map<TopicName, TopicDefinition>& definitions) {
    Transaction transaction(file.writer);
    for (const auto& [name, definition] : definitions) {
      std::int64_t last = 0;
      if (const auto known = topics.find(name); known != topics.end()) {
        last = known->second.log.last();
        if (const auto lag = last - known->second.backlog.cursor().value_or(last); lag > 0 && !definition.address) {
          log_error(
              formatted("Topic '{}' has become a built-in one, with {} undelivered", name.name, counted(lag, "event")));
        }
      }
      file.writer.execute(
          "INSERT INTO topics (project, name, kind, retention, delivered) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO "
          "UPDATE SET kind = ?3, retention = ?4, delivered = iif(?5 IS NULL, NULL, coalesce(delivered, ?5))",
          name.project, name.name, definition.kind(), definition.retention.value_or(std::string(default_retention)),
          definition.address ? std::optional(last) : std::nullopt);
    }
    transaction.commit();
    load();
  }

  // Waits for them, so that two threads never deliver one topic.
  void stop_deliverers(const std::function<bool(const TopicName&, const Topic&)>& is_chosen) {
    std::vector<std::unique_ptr<Deliverer>> stopping;
    const std::scoped_lock lock(mutex);
    for (auto& [name, topic] : topics) {
      if (topic.deliverer && is_chosen(name, topic)) stopping.emplace_back(std::move(topic.deliverer))->request_stop();
    }
  }

  // The caller holds `defining` and `mutex`.
  void start_deliverers() {
    if (is_paused || stop.stop_requested()) return;
    for (auto& [name, topic] : topics) {
      if (topic.deliverer || !topic.definition || !topic.definition->address) continue;
      topic.deliverer =
          std::make_unique<Deliverer>(name.name, *topic.definition->address, topic.backlog, [this] { sweeper.wake(); });
    }
  }

  std::optional<Timestamp> sweep() {
    std::vector<std::pair<TopicLog*, Retention>> logs;
    {
      const std::scoped_lock lock(mutex);
      for (auto& [name, topic] : topics) logs.emplace_back(&topic.log, parse_retention(topic.retention));
    }
    std::optional<Timestamp> due;
    for (const auto& [log, retention] : logs) due = earlier(due, log->trim(retention));
    return due;
  }

  std::int64_t edit_backlog(const TopicName& name, bool needs_receiver,
                            const std::function<std::int64_t(Backlog&)>& edit) {
    Topic& topic = find(name);
    const std::scoped_lock one_at_a_time(defining);
    if (needs_receiver && !topic.definition) {
      fail(Code::conflict, "No dataset names topic '{}' now, so it has no receiver", name.name);
    }
    const auto count = at_place(formatted("Topic '{}'", name.name), [&] { return edit(topic.backlog); });
    if (topic.deliverer) topic.deliverer->start_over();
    sweeper.wake();
    return count;
  }

  EventFile file;
  std::stop_source stop;
  std::mutex defining;  // Its holder alone changes `topics`, and so may read it without `mutex`.
  std::map<Definer, std::map<ProjectKey, std::vector<TopicDefinition>>> named;  // Guarded by `defining`.
  std::mutex mutex;
  bool is_paused = false;
  std::map<TopicName, Topic> topics;  // None is ever removed.
  Sweeper sweeper;
};

Topics::Topics(const Home& home) : state_(std::make_unique<State>(home)) { state_->load(); }

Topics::~Topics() { shut_down(); }

void Topics::pause() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_paused = true;
}

void Topics::resume() {
  const std::scoped_lock one_at_a_time(state_->defining);
  const std::scoped_lock lock(state_->mutex);
  state_->is_paused = false;
  state_->start_deliverers();
}

void Topics::shut_down() {
  state_->stop.request_stop();
  const std::scoped_lock one_at_a_time(state_->defining);
  state_->stop_deliverers([](const TopicName&, const Topic&) { return true; });
}

void Topics::define(const std::map<ProjectKey, std::vector<TopicDefinition>>& topics, Definer definer) {
  State& state = *state_;
  const std::scoped_lock one_at_a_time(state.defining);
  std::map<TopicName, TopicDefinition> wanted;
  auto named = state.named;
  named[definer] = topics;
  for (const auto& [project, definitions] : named | std::views::values | std::views::join) {
    for (const auto& definition : merge_topics(definitions)) wanted[{project, definition.name}] = definition;
  }
  state.named = std::move(named);
  auto changed = wanted;
  std::erase_if(changed, [&](const auto& entry) {
    const auto known = state.topics.find(entry.first);
    return known != state.topics.end() && known->second.definition == entry.second;
  });
  if (!changed.empty()) state.store(changed);
  state.stop_deliverers([&](const TopicName& name, const Topic& topic) {
    return !wanted.contains(name) || wanted[name].address != topic.definition->address;
  });

  const std::scoped_lock lock(state.mutex);
  for (auto& [name, topic] : state.topics) {
    topic.definition = wanted.contains(name) ? std::optional(wanted[name]) : std::nullopt;
  }
  state.start_deliverers();
  state.sweeper.wake();
}

void Topics::without_appends(const std::function<void()>& work) {
  const Transaction never_committed(state_->file.writer);
  work();
}

void Topics::append(const Append& append) {
  if (append.events.empty() && append.marks.empty()) return;
  struct End {
    Topic* topic = nullptr;
    std::int64_t last = 0;
  };
  std::map<std::string_view, End> ends;
  auto& writer = state_->file.writer;
  Transaction transaction(writer);
  const Timestamp time = now();
  for (const auto& [name, event] : append.events) {
    End& end = ends[name];
    if (end.topic == nullptr) {
      end.topic = &state_->find({append.project, name});
      end.last = end.topic->log.last();
    }
    end.topic->log.insert(++end.last, event, time);
  }
  for (const auto& [name, value] : append.marks) {
    value ? writer.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, catalog::Bytes{*value})
          : writer.execute("DELETE FROM marks WHERE name = ?", name);
  }
  transaction.commit();

  const std::scoped_lock lock(state_->mutex);
  for (const auto& [name, end] : ends) {
    end.topic->log.announce(end.last);
    if (end.topic->deliverer) end.topic->deliverer->wake();
  }
  if (!ends.empty()) state_->sweeper.wake();
}

std::optional<std::string> Topics::mark(const std::string& name) {
  return state_->file.reader.value<std::string>("SELECT value FROM marks WHERE name = ?", name);
}

std::map<std::string, std::string> Topics::marks(const std::string& prefix) {
  std::map<std::string, std::string> found;
  for (Query row(state_->file.reader, "SELECT name, value FROM marks WHERE name >= ? ORDER BY name", prefix);
       row.next();) {
    const auto name = row.read<std::string>();
    if (!name.starts_with(prefix)) break;
    found[name] = row.read<std::string>();
  }
  return found;
}

std::vector<TopicReport> Topics::list(ProjectKey project) {
  std::vector<TopicName> names;
  {
    const std::scoped_lock lock(state_->mutex);
    for (const auto& [name, topic] : state_->topics) {
      if (name.project == project) names.push_back(name);
    }
  }
  std::vector<TopicReport> reports;
  for (const auto& name : names) reports.push_back(report(name));
  return reports;
}

TopicReport Topics::report(const TopicName& topic) {
  const Topic& found = state_->find(topic);
  // Each only grows, and is at most the next, so they are read in this order.
  TopicReport report{.name = topic.name, .dropped = found.log.dropped(), .delivered = found.backlog.cursor()};
  report.last = found.log.last();
  if (report.delivered) report.waiting_since = found.log.time_of(*report.delivered + 1);
  report.parked = found.backlog.parked_count();
  const std::scoped_lock lock(state_->mutex);
  report.kind = found.kind;
  report.retention = found.retention;
  if (found.deliverer) report.health = found.deliverer->health();
  if (state_->is_paused && report.delivered) report.health.status = TopicStatus::paused;
  if (!found.definition) report.health.status = TopicStatus::retired;
  return report;
}

std::vector<StoredEvent> Topics::read(const TopicName& topic, std::optional<std::int64_t> after, std::int64_t limit) {
  return state_->find(topic).log.read(after, limit);
}

bool Topics::wait(const TopicName& topic, std::int64_t after, std::chrono::milliseconds patience) {
  const bool has_grown = state_->find(topic).log.wait(after, patience, state_->stop.get_token());
  if (state_->stop.stop_requested()) fail(Code::unavailable, "The server is stopping");
  return has_grown;
}

std::vector<ParkedEvent> Topics::parked(const TopicName& topic, std::int64_t after, std::int64_t limit) {
  return state_->find(topic).backlog.parked(after, limit);
}

std::int64_t Topics::resend_parked(const TopicName& topic, std::optional<std::int64_t> only) {
  return state_->edit_backlog(topic, true, [&](Backlog& backlog) { return backlog.resend_parked(only); });
}

std::int64_t Topics::resend_after(const TopicName& topic, std::int64_t after) {
  return state_->edit_backlog(topic, true, [&](Backlog& backlog) { return backlog.rewind(after); });
}

std::int64_t Topics::discard(const TopicName& topic, std::int64_t through) {
  return state_->edit_backlog(topic, false, [&](Backlog& backlog) { return backlog.discard(through); });
}

}  // namespace tablecast::events
