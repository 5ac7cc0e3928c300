#include "dataset/service/datasets.h"

#include <algorithm>
#include <list>

#include "dataset/service/registry.h"
#include "dataset/service/revision.h"
#include "engine/scheduling/server_pause.h"
#include "engine/streams.h"

namespace tablecast::dataset {
namespace {

std::map<std::string, events::Address> addresses_of(const DatasetDefinition& definition) {
  std::map<std::string, events::Address> addresses;
  for (const auto& topic : definition.topics) {
    if (topic.address) addresses.emplace(topic.name, *topic.address);
  }
  return addresses;
}

bool is_same_connection(const engine::Collection& was, const engine::Collection& is, catalog::Catalog& catalog) {
  if (was.connection == is.connection || (engine::is_dataset(was) && engine::is_dataset(is))) return true;
  return was.connection && is.connection &&
         catalog.connections.equals(*was.connection, catalog.connections.get(*is.connection));
}

// Puts to DatasetEdit::authorize each change of a dataset's location, its data locations, or its outside topics.
void authorize_definition(const DatasetEdit& edit, const Revision::Subject& subject, const DatasetDefinition& wanted) {
  if (!subject.current) return edit.authorize(formatted("Setting the location of '{}'", subject.name));
  const DatasetDefinition& current = subject.current->definition;
  if (current.location_type != wanted.location_type || current.connection != wanted.connection ||
      current.data_locations != wanted.data_locations) {
    edit.authorize(formatted("Changing the location of '{}'", subject.name));
  }
  if (addresses_of(current) != addresses_of(wanted)) {
    edit.authorize(formatted("Changing the outside topics of '{}'", subject.name));
  }
}

// Likewise for connections, and the deletion of datasets. Call it within the edit's transaction, once the edit has been
// written, so that it does not matter how the edit came about.
void authorize_connections(const DatasetEdit& edit, const engine::Topology& before, catalog::Catalog& catalog) {
  std::map<CollectionKey, std::pair<engine::Collection, engine::Collection>> pairs;
  for (const auto& was : before.collections()) {
    if (was.project == edit.project) pairs[was.key].first = was;
  }
  for (const auto& is : catalog.definitions.collections()) {
    if (is.project == edit.project) pairs[is.key].second = is;
  }
  for (const auto& [key, pair] : pairs) {
    const auto& [was, is] = pair;
    if (is_same_connection(was, is, catalog)) continue;
    if (!is.connection) {
      edit.authorize(
          formatted("Deleting the {} of '{}'", engine::is_dataset(was) ? "location" : "connection", was.name));
    } else if (!engine::is_dataset(is)) {
      edit.authorize(formatted("{} the connection of '{}'", was.connection ? "Changing" : "Setting", is.name));
    }
  }
}

std::optional<Connection> outside_connection(const DatasetDefinition& definition) {
  return definition.location_type == embedded_location ? std::nullopt : std::optional(definition.connection);
}

Registry::Lease usable(Registry::Lease lease, std::string_view name) {
  if (lease.running->is_off()) engine::fail_as_paused(formatted("it does not reach the location of '{}'", name));
  return lease;
}

// A change reads and migrates both the old location and the new.
void refuse_outside_change(const Revision::Subject& subject, const JsonObject& request, const Home& home) {
  const auto wanted = StoredDataset::of_request(request, subject.id, home);
  if (subject.current && wanted.means_the_same(*subject.current)) return;
  if (outside_connection(wanted.definition) || (subject.current && outside_connection(subject.current->definition))) {
    engine::fail_as_paused(formatted("it does not change the outside dataset '{}'", subject.name));
  }
}

}  // namespace

struct Datasets::State {
  Revision::Subject subject(ProjectKey project, const std::string& name) const;
  void rehearse(ProjectKey project, const engine::Edit& edit, const std::list<Revision>& revisions);
  void carry_out(const engine::Edit& edit, const std::list<Revision>& revisions, EditOutcome& outcome);
  EditOutcome make_edit(const DatasetEdit& edit);
  void release(const connect::Session& session, const std::string& notes);

  engine::DataFolder& folder;
  const engine::TopologySource& topologies;
  engine::Editor& editor;
  engine::PlanControl& plans;
  engine::Streams& streams;
  events::Topics& topics;
  Registry registry{folder, topologies, plans, streams, topics};
  Mutex revising;  // Held through an edit that defines a dataset.
};

Revision::Subject Datasets::State::subject(ProjectKey project, const std::string& name) const {
  const auto topology = topologies.current();
  const auto* collection = topology->find_collection(project, name);
  const auto* function = collection != nullptr ? engine::dataset_function(*topology, *collection) : nullptr;
  if (function == nullptr) return {project, name};
  return {project, name, function->definition->entry, registry.stored(function->definition->entry), function->key};
}

// Topics belong to the project, so those of the datasets that stay must agree with the new ones.
void Datasets::State::rehearse(ProjectKey project, const engine::Edit& edit, const std::list<Revision>& revisions) {
  std::set<std::string> staying;
  editor.check([&](const engine::Topology& topology) {
    edit(topology);
    for (const auto& row : folder.catalog().definitions.functions()) {
      const auto known = topology.functions().find(row.key);
      if (known == topology.functions().end() || known->second.project != project) continue;
      if (known->second.definition->kind == FunctionKind::dataset) staying.insert(known->second.definition->entry);
    }
  });
  std::vector<events::TopicDefinition> named;
  for (const auto& revision : revisions) {
    staying.erase(revision.subject().id);
    named.append_range(revision.wanted().definition.topics);
  }
  for (const auto& id : staying) {
    if (const auto stored = registry.stored(id)) named.append_range(stored->definition.topics);
  }
  events::merge_topics(named);
}

void Datasets::State::carry_out(const engine::Edit& edit, const std::list<Revision>& revisions, EditOutcome& outcome) {
  std::set<std::string> ids;
  for (const auto& revision : revisions) ids.insert({revision.subject().id, revision.wanted().id});
  const Registry::Hold hold(registry, ids);
  for (const auto& revision : revisions) {
    auto* running = hold.running(revision.subject().id);
    if (running == nullptr) continue;
    running->drain();
    hold.stop(revision.subject().id);
    revision.check();  // Objects may have come since the first time.
  }
  std::vector<const Revision*> begun;
  try {
    for (const auto& revision : revisions) begun.emplace_back(&revision)->migrate();
    outcome.plans = editor.edit(edit);
  } catch (const std::exception&) {
    for (const auto* revision : begun) revision->conclude(false);
    throw;
  }
  for (const auto& revision : revisions) {
    revision.conclude(true);
    try {
      hold.open(revision.wanted().id).capture();
    } catch (const Error& error) {
      outcome.warnings.push_back(formatted("The dataset '{}' was applied, but its changes are not being followed: {}",
                                           revision.subject().name, error.what()));
    }
  }
}

void Datasets::State::release(const connect::Session& session, const std::string& notes) {
  registry.close_deleted(id_of_dataset(session.connection));
  release_dataset(StoredDataset::of_connection(session.connection, folder.home()), notes, folder, topics, session.stop);
}

Datasets::Datasets(engine::DataFolder& folder, const engine::TopologySource& topologies, engine::Editor& editor,
                   engine::PlanControl& plans, engine::Streams& streams, events::Topics& topics)
    : state_(std::make_unique<State>(folder, topologies, editor, plans, streams, topics)) {
  streams.release_datasets_with([state = state_.get()](const connect::Session& session, const std::string& notes) {
    state->release(session, notes);
  });
  editor.on_edit(this, [state = state_.get()] { state->registry.update(); });
  state_->registry.update();
}

Datasets::~Datasets() {
  state_->editor.on_edit(this, {});
  state_->streams.release_datasets_with({});
}

std::shared_ptr<const OpenDataset> Datasets::open(std::string_view project, std::string_view name) {
  struct Lent {
    Registry::Lease lease;
    OpenDataset dataset{lease.stored->definition.schemas, lease.running->objects(), lease.running->transactions()};
  };
  const auto lent = std::make_shared<const Lent>(usable(state_->registry.borrow(project, name), name));
  lent->lease.running->await_first_snapshot();
  return {lent, &lent->dataset};
}

DatasetReport Datasets::report(std::string_view project, std::string_view name) {
  const auto [stored, running] = state_->registry.borrow(project, name);
  const DatasetDefinition& definition = stored->definition;
  DatasetReport report{.location_type = definition.location_type,
                       .schemas = definition.schemas,
                       .enable_events = definition.routing.enable_events,
                       .captures = definition.routing.captures(),
                       .capture_interval = definition.capture_interval,
                       .last_capture = definition.capture_interval ? running->last_capture() : std::nullopt,
                       .stream = running->stream_report()};
  if (running->is_off()) report.stream.state = "paused";
  for (const auto& [field, value] : stored->location(state_->folder).connection.fields) {
    report.location_fields[field] = value.secret ? masked_secret : value.text;
  }
  for (const auto& topic : definition.topics) report.topics.push_back(topic.name);
  return report;
}

std::string Datasets::check(std::string_view project, std::string_view name) {
  return state_->registry.borrow(project, name).running->check();
}

void Datasets::capture(std::string_view project, std::string_view name, bool full) {
  const auto [stored, running] = usable(state_->registry.borrow(project, name), name);
  full ? running->take_snapshot() : running->capture();
}

EditOutcome Datasets::edit(const DatasetEdit& edit) {
  if (edit.definitions.empty()) return state_->make_edit(edit);
  const Lock lock(state_->revising);
  return state_->make_edit(edit);
}

EditOutcome Datasets::State::make_edit(const DatasetEdit& edit) {
  EditOutcome outcome;
  std::list<Revision> revisions;
  engine::DatasetRecords records;
  for (const auto& [name, request] : edit.definitions) {
    const auto subject = this->subject(edit.project, name);
    authorize_definition(edit, subject, parse_dataset(request, folder.home()));
    if (folder.is_paused()) refuse_outside_change(subject, request, folder.home());
    const auto& revision = revisions.emplace_back(folder, topologies, topics, subject, request);
    records[name] = revision.record();
    outcome.warnings.append_range(revision.wanted().definition.warnings);
  }
  const engine::Edit made = [&, make = edit.make(records)](const engine::Topology& before) {
    make(before);
    authorize_connections(edit, before, folder.catalog());
  };
  revisions.remove_if([](const Revision& revision) { return !revision.changes_anything(); });
  if (edit.dry_run || !revisions.empty()) rehearse(edit.project, made, revisions);
  for (const auto& revision : revisions) revision.check();
  if (edit.dry_run) return outcome;
  if (revisions.empty()) {
    outcome.plans = editor.edit(made);
  } else {
    carry_out(made, revisions, outcome);
  }
  return outcome;
}

std::optional<Connection> location_connection(const JsonObject& request, const Home& home) {
  return outside_connection(parse_dataset(request, home));
}

std::optional<Connection> location_connection(const Connection& stored, const Home& home) {
  return outside_connection(StoredDataset::of_connection(stored, home).definition);
}

}  // namespace tablecast::dataset
