#include "dataset/service/roster.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "engine/definitions/dataset_record.h"

namespace tablecast::dataset {
namespace {

constexpr std::chrono::seconds borrowing_patience{60};  // LIMIT

}  // namespace

Roster::Hold::Hold(Roster& roster, std::set<std::string> ids) : roster_(roster), ids_(std::move(ids)) {
  const auto is_free = [&] {
    return std::ranges::none_of(ids_, [&](const std::string& id) { return roster_.held_.contains(id); });
  };
  const auto is_returned = [&](const auto& entry) {
    return !ids_.contains(entry.first) || entry.second.borrowers == 0;
  };
  Lock lock(roster_.mutex_);
  roster_.changed_.wait(lock, is_free);
  roster_.held_.insert_range(ids_);
  roster_.changed_.wait(lock, [&] { return std::ranges::all_of(roster_.entries_, is_returned); });
  lock.unlock();
  const std::lock_guard after_any_update(roster_.updating_);
}

// It catches up on the edits that it kept out.
Roster::Hold::~Hold() {
  {
    const Lock lock(roster_.mutex_);
    for (const auto& id : ids_) roster_.held_.erase(id);
  }
  roster_.update();
}

RunningDataset* Roster::Hold::running(const std::string& id) const {
  const Lock lock(roster_.mutex_);
  const auto found = roster_.entries_.find(id);
  return found == roster_.entries_.end() ? nullptr : found->second.running.get();
}

void Roster::Hold::stop(const std::string& id) const {
  const std::lock_guard updating(roster_.updating_);
  if (roster_.entries_.contains(id)) roster_.stop(id);
}

RunningDataset& Roster::Hold::open(const std::string& id) const {
  const std::lock_guard updating(roster_.updating_);
  if (!roster_.entries_.contains(id)) fail(Code::conflict, "The dataset was just deleted");
  if (auto* running = roster_.open(id)) return *running;
  throw Error(roster_.entries_.at(id).failure.value());
}

void Roster::update() {
  const std::lock_guard updating(updating_);
  try {
    const auto topology = engine_.topology();
    const auto wanted = read_definitions(*topology);
    Lock lock(mutex_);
    topology_ = topology;
    std::vector<std::string> free;
    for (const auto& [id, entry] : entries_) {
      if (!held_.contains(id)) free.push_back(id);
    }
    lock.unlock();
    for (const auto& id : free) {
      if (!wanted.contains(id)) drop(id);
    }
    define_topics();
    for (const auto& id : free) {
      if (!wanted.contains(id) || (entries_.at(id).running && !entries_.at(id).is_outdated)) continue;
      if (auto* running = open(id)) running->start();
      const Lock started(mutex_);
      entries_.at(id).is_outdated = false;
    }
  } catch (const std::exception& error) {
    log_error(formatted("The datasets could not be brought in step with their definitions: {}", error.what()));
  }
  changed_.notify_all();
}

void Roster::close_deleted(const std::string& id) {
  const std::lock_guard updating(updating_);
  Lock lock(mutex_);
  if (!entries_.contains(id) || held_.contains(id)) return;
  lock.unlock();
  stop(id);
}

// Gives the ids of all.
std::set<std::string> Roster::read_definitions(const engine::Topology& topology) {
  std::set<std::string> ids;
  for (const auto& collection : topology.collections()) {
    const auto* function = engine::dataset_function(topology, collection);
    if (function == nullptr || !collection.connection) continue;
    const auto& id = *ids.insert(function->definition->entry).first;
    const Lock lock(mutex_);
    Entry& entry = entries_[id];
    const bool was_resumed = std::exchange(entry.is_paused, engine_.is_paused()) && !entry.is_paused;
    if (entry.connection == collection.connection && entry.function.name == function->name && !was_resumed) continue;
    entry.function = *function;
    entry.connection = collection.connection;
    entry.is_outdated = true;
    try {
      entry.stored = std::make_shared<const StoredDataset>(
          StoredDataset::of_connection(engine_.catalog().connections.get(*collection.connection), engine_.home()));
    } catch (const Error& error) {
      entry.stored = nullptr;
      entry.failure = Error(Code::conflict, formatted("The dataset '{}' must be applied again, as its definition "
                                                      "cannot be read. {}",
                                                      collection.name, error.what()));
    }
  }
  return ids;
}

void Roster::define_topics() {
  std::map<ProjectKey, std::vector<events::TopicDefinition>> topics;
  for (const auto& [id, entry] : entries_) {
    if (entry.stored) topics[entry.function.project].append_range(entry.stored->definition.topics);
  }
  for (auto& [project, named] : topics) named = events::merge_topics(named);
  topics_.define(topics);
}

void Roster::stop(const std::string& id) {
  Entry& entry = entries_.at(id);
  Lock lock(mutex_);
  entry.is_outdated = true;
  if (entry.running) entry.running->interrupt();
  changed_.wait(lock, [&] { return entry.borrowers == 0; });
  const auto ending = std::move(entry.running);
  lock.unlock();
}

// Null if it fails.
RunningDataset* Roster::open(const std::string& id) {
  stop(id);
  Entry& entry = entries_.at(id);
  if (!entry.stored) return nullptr;
  std::unique_ptr<RunningDataset> running;
  std::optional<Error> failure;
  try {
    running = std::make_unique<RunningDataset>(engine_, topics_, entry.function, entry.stored);
  } catch (const std::exception&) {
    failure = current_error();
    log_error(formatted("The dataset {} could not be opened: {}", entry.function.name.collection, failure->what()));
  }
  const Lock lock(mutex_);
  entry.running = std::move(running);
  entry.failure = failure;
  // Unless it is held, it may be lent out only once it has been started.
  entry.is_outdated = !held_.contains(id);
  return entry.running.get();
}

void Roster::drop(const std::string& id) {
  stop(id);
  erase_dataset(id, engine_.home(), topics_);
  const Lock lock(mutex_);
  entries_.erase(id);
}

std::string Roster::id_of(const Lock& /*lock*/, std::string_view project, std::string_view name) const {
  const ProjectKey key = topology_->project(project).key;
  const auto* collection = topology_->find_collection(key, name);
  if (const auto* function = collection != nullptr ? engine::dataset_function(*topology_, *collection) : nullptr) {
    return function->definition->entry;
  }
  std::vector<std::string> names;
  for (const auto& other : topology_->collections()) {
    if (other.project == key && engine::is_dataset(other)) names.push_back(other.name);
  }
  fail(Code::not_found, "There is no dataset '{}'{}", name, suggestion(name, names));
}

Roster::Loan Roster::borrow(std::string_view project, std::string_view name) {
  Lock lock(mutex_);
  Entry* entry = nullptr;
  const auto is_ready = [&] {
    const auto id = id_of(lock, project, name);
    entry = &entries_.at(id);
    return !held_.contains(id) && !entry->is_outdated;
  };
  if (!changed_.wait_for(lock, engine_.shutdown_token(), borrowing_patience, is_ready)) {
    fail(Code::unavailable, "The dataset '{}' is being changed, or the server is stopping. Try again", name);
  }
  if (!entry->running) throw Error(entry->failure.value());
  ++entry->borrowers;
  Loan loan{entry->stored};
  RunningDataset* running = entry->running.get();
  lock.unlock();
  loan.running.reset(running, [this, entry](RunningDataset* /*lent*/) {
    const Lock returning(mutex_);
    if (--entry->borrowers == 0) changed_.notify_all();
  });
  return loan;
}

std::shared_ptr<const StoredDataset> Roster::stored(const std::string& id) const {
  const Lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second.stored;
}

}  // namespace tablecast::dataset
