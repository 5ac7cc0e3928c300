#include "dataset/service/registry.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "engine/definitions/dataset_record.h"

namespace tablecast::dataset {
namespace {

constexpr std::chrono::seconds borrowing_patience{60};  // LIMIT

}  // namespace

Registry::Hold::Hold(Registry& registry, std::set<std::string> ids) : registry_(registry), ids_(std::move(ids)) {
  const auto is_held = [&](const std::string& id) REQUIRES(registry_.mutex_) { return registry_.held_.contains(id); };
  const auto is_returned = [&](const auto& entry) {
    return !ids_.contains(entry.first) || entry.second.borrowers == 0;
  };
  Lock lock(registry_.mutex_);
  while (std::ranges::any_of(ids_, is_held)) registry_.changed_.wait(lock);
  registry_.held_.insert_range(ids_);
  while (!std::ranges::all_of(registry_.entries_, is_returned)) registry_.changed_.wait(lock);
  lock.unlock();
  const Lock after_any_update(registry_.updating_);
}

// It catches up on the edits that it kept out.
Registry::Hold::~Hold() {
  {
    const Lock lock(registry_.mutex_);
    for (const auto& id : ids_) registry_.held_.erase(id);
  }
  registry_.update();
}

RunningDataset* Registry::Hold::running(const std::string& id) const {
  const Lock lock(registry_.mutex_);
  const auto found = registry_.entries_.find(id);
  return found == registry_.entries_.end() ? nullptr : found->second.running.get();
}

void Registry::Hold::stop(const std::string& id) const {
  const Lock updating(registry_.updating_);
  if (registry_.find(id) != nullptr) registry_.stop(id);
}

RunningDataset& Registry::Hold::open(const std::string& id) const {
  const Lock updating(registry_.updating_);
  if (registry_.find(id) == nullptr) fail(Code::conflict, "The dataset was just deleted");
  if (auto* running = registry_.open(id)) return *running;
  throw Error(registry_.find(id)->failure.value());
}

void Registry::update() {
  const Lock updating(updating_);
  try {
    const auto topology = topologies_.current();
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
      if (!wanted.contains(id)) continue;
      Entry& entry = *find(id);
      if (entry.running && !entry.is_outdated) continue;
      if (auto* running = open(id)) running->start();
      const Lock started(mutex_);
      entry.is_outdated = false;
    }
  } catch (const std::exception& error) {
    log_error(formatted("The datasets could not be brought in step with their definitions: {}", error.what()));
  }
  changed_.notify_all();
}

void Registry::close_deleted(const std::string& id) {
  const Lock updating(updating_);
  Lock lock(mutex_);
  if (!entries_.contains(id) || held_.contains(id)) return;
  lock.unlock();
  stop(id);
}

// Gives the ids of all.
std::set<std::string> Registry::read_definitions(const engine::Topology& topology) {
  std::set<std::string> ids;
  for (const auto& collection : topology.collections()) {
    const auto* function = engine::dataset_function(topology, collection);
    if (function == nullptr || !collection.connection) continue;
    const auto& id = *ids.insert(function->definition->entry).first;
    const Lock lock(mutex_);
    Entry& entry = entries_[id];
    const bool was_resumed = std::exchange(entry.is_paused, folder_.is_paused()) && !entry.is_paused;
    if (entry.connection == collection.connection && entry.function.name == function->name && !was_resumed) continue;
    entry.function = *function;
    entry.connection = collection.connection;
    entry.is_outdated = true;
    try {
      entry.stored = std::make_shared<const StoredDataset>(
          StoredDataset::of_connection(folder_.catalog().connections.get(*collection.connection), folder_.home()));
    } catch (const Error& error) {
      entry.stored = nullptr;
      entry.failure = Error(Code::conflict, formatted("The dataset '{}' must be applied again, as its definition "
                                                      "cannot be read. {}",
                                                      collection.name, error.what()));
    }
  }
  return ids;
}

void Registry::define_topics() {
  std::map<ProjectKey, std::vector<events::TopicDefinition>> topics;
  Lock lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (entry.stored) topics[entry.function.project].append_range(entry.stored->definition.topics);
  }
  lock.unlock();
  for (auto& [project, named] : topics) named = events::merge_topics(named);
  topics_.define(topics);
}

Registry::Entry* Registry::find(const std::string& id) {
  const Lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

void Registry::stop(const std::string& id) {
  Entry& entry = *find(id);
  Lock lock(mutex_);
  entry.is_outdated = true;
  if (entry.running) entry.running->interrupt();
  changed_.wait(lock, [&] { return entry.borrowers == 0; });
  const auto ending = std::move(entry.running);
  lock.unlock();
}

// Null if it fails.
RunningDataset* Registry::open(const std::string& id) {
  stop(id);
  Entry& entry = *find(id);
  if (!entry.stored) return nullptr;
  std::unique_ptr<RunningDataset> running;
  std::optional<Error> failure;
  try {
    running = std::make_unique<RunningDataset>(folder_, plans_, streams_, topics_, entry.function, entry.stored);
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

void Registry::drop(const std::string& id) {
  stop(id);
  erase_dataset(id, folder_.home(), topics_);
  const Lock lock(mutex_);
  entries_.erase(id);
}

std::string Registry::id_of(std::string_view project, std::string_view name) const {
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

Registry::Lease Registry::borrow(std::string_view project, std::string_view name) {
  Lock lock(mutex_);
  Entry* entry = nullptr;
  const auto is_ready = [&]() REQUIRES(mutex_) {
    const auto id = id_of(project, name);
    entry = &entries_.at(id);
    return !held_.contains(id) && !entry->is_outdated;
  };
  if (!changed_.wait_for(lock, folder_.shutdown_token(), borrowing_patience, is_ready)) {
    fail(Code::unavailable, "The dataset '{}' is being changed, or the server is stopping. Try again", name);
  }
  if (!entry->running) throw Error(entry->failure.value());
  ++entry->borrowers;
  Lease lease{entry->stored};
  RunningDataset* running = entry->running.get();
  lock.unlock();
  lease.running.reset(running, [this, entry](RunningDataset* /*lent*/) {
    const Lock returning(mutex_);
    if (--entry->borrowers == 0) changed_.notify_all();
  });
  return lease;
}

std::shared_ptr<const StoredDataset> Registry::stored(const std::string& id) const {
  const Lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second.stored;
}

}  // namespace tablecast::dataset
