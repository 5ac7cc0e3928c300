#include "dataset/service/datasets.h"

#include <algorithm>
#include <list>

#include "dataset/service/outside_changes.h"
#include "dataset/service/revision.h"
#include "dataset/service/roster.h"
#include "engine/scheduling/server_pause.h"
#include "engine/streams.h"

namespace tablecast::dataset {
namespace {

std::optional<Connection> outside_connection(const DatasetDefinition& definition) {
  return definition.location_type == embedded_location ? std::nullopt : std::optional(definition.connection);
}

Roster::Loan usable(Roster::Loan loan, std::string_view name) {
  if (loan.running->is_off()) engine::fail_as_paused(formatted("it does not reach the location of '{}'", name));
  return loan;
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
  void release(const connect::Session& session, const std::string& notes);

  engine::Engine& engine;
  events::Topics& topics;
  Roster roster{engine, topics};
  std::mutex revising;  // Held through an edit that defines a dataset.
};

Revision::Subject Datasets::State::subject(ProjectKey project, const std::string& name) const {
  const auto topology = engine.topology();
  const auto* collection = topology->find_collection(project, name);
  const auto* function = collection != nullptr ? engine::dataset_function(*topology, *collection) : nullptr;
  if (function == nullptr) return {project, name};
  return {project, name, function->definition->entry, roster.stored(function->definition->entry), function->key};
}

// Topics belong to the project, so those of the datasets that stay must agree with the new ones.
void Datasets::State::rehearse(ProjectKey project, const engine::Edit& edit, const std::list<Revision>& revisions) {
  std::set<std::string> staying;
  engine.check([&](const engine::Topology& topology) {
    edit(topology);
    for (const auto& row : engine.catalog().definitions.functions()) {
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
    if (const auto stored = roster.stored(id)) named.append_range(stored->definition.topics);
  }
  events::merge_topics(named);
}

void Datasets::State::carry_out(const engine::Edit& edit, const std::list<Revision>& revisions, EditOutcome& outcome) {
  std::set<std::string> ids;
  for (const auto& revision : revisions) ids.insert({revision.subject().id, revision.wanted().id});
  const Roster::Hold hold(roster, ids);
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
    outcome.plans = engine.edit(edit);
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
  roster.close_deleted(id_of_dataset(session.connection));
  release_dataset(StoredDataset::of_connection(session.connection, engine.home()), notes, engine, topics, session.stop);
}

Datasets::Datasets(engine::Engine& engine, events::Topics& topics) : state_(std::make_unique<State>(engine, topics)) {
  engine.streams().release_datasets_with(
      [state = state_.get()](const connect::Session& session, const std::string& notes) {
        state->release(session, notes);
      });
  engine.on_edit(this, [state = state_.get()] { state->roster.update(); });
  state_->roster.update();
}

Datasets::~Datasets() {
  state_->engine.on_edit(this, {});
  state_->engine.streams().release_datasets_with({});
}

std::shared_ptr<const OpenDataset> Datasets::open(std::string_view project, std::string_view name) {
  struct Lent {
    Roster::Loan loan;
    OpenDataset dataset{loan.stored->definition.schemas, loan.running->objects(), loan.running->transactions()};
  };
  const auto lent = std::make_shared<const Lent>(usable(state_->roster.borrow(project, name), name));
  lent->loan.running->await_first_snapshot();
  return {lent, &lent->dataset};
}

DatasetReport Datasets::report(std::string_view project, std::string_view name) {
  const auto [stored, running] = state_->roster.borrow(project, name);
  const DatasetDefinition& definition = stored->definition;
  DatasetReport report{.location_type = definition.location_type,
                       .schemas = definition.schemas,
                       .enable_events = definition.routing.enable_events,
                       .captures = definition.routing.captures(),
                       .capture_interval = definition.capture_interval,
                       .last_capture = definition.capture_interval ? running->last_capture() : std::nullopt,
                       .stream = running->stream_report()};
  if (running->is_off()) report.stream.state = "paused";
  for (const auto& [field, value] : stored->location(state_->engine).connection.fields) {
    report.location_fields[field] = value.secret ? masked_secret : value.text;
  }
  for (const auto& topic : definition.topics) report.topics.push_back(topic.name);
  return report;
}

std::string Datasets::check(std::string_view project, std::string_view name) {
  return state_->roster.borrow(project, name).running->check();
}

void Datasets::capture(std::string_view project, std::string_view name, bool full) {
  const auto [stored, running] = usable(state_->roster.borrow(project, name), name);
  full ? running->take_snapshot() : running->capture();
}

EditOutcome Datasets::edit(const DatasetEdit& edit) {
  State& state = *state_;
  std::unique_lock revising(state.revising, std::defer_lock);
  if (!edit.definitions.empty()) revising.lock();
  EditOutcome outcome;
  std::list<Revision> revisions;
  engine::DatasetRecords records;
  for (const auto& [name, request] : edit.definitions) {
    const auto subject = state.subject(edit.project, name);
    authorize_definition(edit, subject, parse_dataset(request, state.engine.home()));
    if (state.engine.is_paused()) refuse_outside_change(subject, request, state.engine.home());
    const auto& revision = revisions.emplace_back(state.engine, state.topics, subject, request);
    records[name] = revision.record();
    outcome.warnings.append_range(revision.wanted().definition.warnings);
  }
  const engine::Edit made = [&, make = edit.make(records)](const engine::Topology& before) {
    make(before);
    authorize_connections(edit, before, state.engine.catalog());
  };
  revisions.remove_if([](const Revision& revision) { return !revision.changes_anything(); });
  if (edit.dry_run || !revisions.empty()) state.rehearse(edit.project, made, revisions);
  for (const auto& revision : revisions) revision.check();
  if (edit.dry_run) return outcome;
  if (revisions.empty()) {
    outcome.plans = state.engine.edit(made);
  } else {
    state.carry_out(made, revisions, outcome);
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
