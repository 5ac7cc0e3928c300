#include "dataset/service/outside_changes.h"

#include <algorithm>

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

}  // namespace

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

}  // namespace tablecast::dataset
