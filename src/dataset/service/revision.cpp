#include "dataset/service/revision.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "catalog/feeds.h"
#include "dataset/capture/event_emitter.h"
#include "dataset/objects/objects.h"

namespace tablecast::dataset {
namespace {

bool has_an_object(Location& location, const std::string& schema) {
  return !Objects(location, [] {}).query({.schema = schema, .count = 1}).items.empty();
}

// The fields that say where a database is, and not how to log in to it.
std::map<std::string, std::string> address_of(const DatasetDefinition& definition) {
  std::map<std::string, std::string> address{{"type", definition.location_type}};
  for (const auto& [name, value] : definition.connection.fields) {
    if (!name.starts_with("credentials.") && !name.starts_with("tls.")) address[name] = value.text;
  }
  return address;
}

template <typename Work>
bool succeeds(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.is_passing() || error.code() == Code::canceled) throw;
    return false;
  }
}

}  // namespace

std::string migration_mark(const std::string& id) { return "migration/" + id; }

void release_dataset(const StoredDataset& dataset, const std::string& notes, engine::DataFolder& folder,
                     events::Topics& topics, const std::stop_token& stop) {
  erase_dataset(dataset.id, folder.home(), topics);
  if (dataset.definition.location_type == embedded_location) return;
  Location location(dataset.location(folder), dataset.definition.schemas, folder.home(), stop);
  const ScratchFolder scratch(folder.home().scratch());
  location.feed()->release({{}, scratch, folder.home().root, stop, log_info}, notes_of(dataset.id, notes));
  location.release();
}

Revision::Revision(engine::DataFolder& folder, const engine::TopologySource& topologies, events::Topics& topics,
                   Subject subject, const JsonObject& request)
    : folder_(folder),
      topologies_(topologies),
      topics_(topics),
      subject_(std::move(subject)),
      origin_(request.optional_text("origin").value_or("Dataset")),
      wanted_(StoredDataset::of_request(request, subject_.id.empty() ? unused_id() : subject_.id, folder.home())) {
  if (subject_.current && wanted_.means_the_same(*subject_.current)) wanted_.connection = subject_.current->connection;
  if (!has_moved() || !is_empty()) return;
  // An empty dataset starts afresh elsewhere, unless that is its own database by another address.
  wanted_.set_id(unused_id());
  const bool is_free = succeeds([&] {
    at_place(origin_, [&] { location_of(wanted_).check(); });
    return true;
  });
  if (!is_free) wanted_.set_id(subject_.id);
}

Location Revision::location_of(const StoredDataset& dataset) const {
  return {dataset.location(folder_), dataset.definition.schemas, folder_.home(), folder_.shutdown_token()};
}

std::string Revision::claim() const { return formatted("{}/{}", subject_.project.value, subject_.name); }

// An attempt that was killed may have claimed outside tables, which only its own id can have.
std::string Revision::unused_id() const {
  const auto topology = topologies_.current();
  const auto prefix = migration_mark("");
  for (const auto& [mark, claimant] : topics_.marks(prefix)) {
    auto id = mark.substr(prefix.size());
    const auto has_it = [&](const auto& entry) { return entry.second.definition->entry == id; };
    if (claimant == claim() && std::ranges::none_of(topology->functions(), has_it)) return id;
  }
  return random_id();
}

bool Revision::has_moved() const {
  return subject_.current && address_of(subject_.current->definition) != address_of(wanted_.definition);
}

// If the location is gone, its versioned table is the best witness.
bool Revision::holds_objects(Location& current, const std::string& schema) const {
  try {
    return has_an_object(current, schema);
  } catch (const Error&) {
    auto& versions = folder_.catalog().versions;
    const TableKey table = topologies_.current()->table(subject_.project, {subject_.name, schema}).key;
    const auto head = versions.find(table, versions.head(table));
    return head && head->rows > 0;
  }
}

bool Revision::is_empty() const {
  auto current = location_of(*subject_.current);
  return std::ranges::none_of(current.schemas(),
                              [&](const auto& schema) { return holds_objects(current, schema.name); });
}

engine::DatasetRecord Revision::record() const {
  engine::DatasetRecord record{.id = wanted_.id, .connection = wanted_.connection, .file = origin_};
  for (const auto& schema : wanted_.definition.schemas) record.schemas.push_back(schema.name);
  return record;
}

void Revision::check() const {
  at_place(origin_, [&] { location_of(wanted_).check(); });
  if (!subject_.current) return;
  auto current = location_of(*subject_.current);
  Location destination(wanted_.location(folder_), current.schemas(), folder_.home(), folder_.shutdown_token());
  const bool may_be_the_same =
      wanted_.id == subject_.id && wanted_.definition.location_type == subject_.current->definition.location_type;
  for (const auto& schema : current.schemas()) {
    const bool stays = std::ranges::contains(wanted_.definition.schemas, schema.name, &ObjectSchema::name);
    if ((stays && !has_moved()) || !holds_objects(current, schema.name)) continue;
    if (!stays) {
      fail(Code::conflict, "{}: The schema '{}' is missing, but it has objects. Put it back, or delete them first",
           origin_, schema.name);
    }
    if (may_be_the_same && succeeds([&] { return has_an_object(destination, schema.name); })) continue;
    fail(Code::conflict,
         "{}: The location has changed, which would leave the objects of '{}' behind. To move them, EXPORT them and "
         "load them into a new dataset",
         origin_, schema.name);
  }
}

void Revision::migrate() const {
  topics_.append({subject_.project, {}, {{migration_mark(wanted_.id), claim()}}});
  at_place(origin_, [&] { location_of(wanted_).migrate(); });
}

void Revision::conclude(bool is_made) const {
  if (!is_made && wanted_.id == subject_.id) return;  // The dataset migrates back when it starts again.
  try {
    if (!is_made) release_dataset(wanted_, "", folder_, topics_, folder_.shutdown_token());
    topics_.append({subject_.project, {}, {{migration_mark(wanted_.id), std::nullopt}}});
    if (!is_made || !subject_.current || wanted_.id == subject_.id) return;
    const auto notes = catalog::Feeds(folder_.catalog().database).notes(subject_.function);
    release_dataset(*subject_.current, notes, folder_, topics_, folder_.shutdown_token());
  } catch (const std::exception& error) {
    log_error(formatted("Could not clean up after a change to the dataset {}: {}", subject_.name, error.what()));
  }
}

}  // namespace tablecast::dataset
