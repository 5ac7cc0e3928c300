#include "dataset/definition/stored_dataset.h"

#include <nlohmann/json.hpp>

#include "engine/definitions/dataset_record.h"

namespace tablecast::dataset {

// Each secret is also a field of its own, so that Connection::redact knows it.
StoredDataset StoredDataset::of_request(const JsonObject& request, const std::string& id, const Home& home) {
  StoredDataset dataset{.definition = parse_dataset(request, home),
                        .connection = {std::string(engine::dataset_connection_type)}};
  auto& fields = dataset.connection.fields;
  fields["spec"] = {to_text(request.value("spec")), true};
  fields["folder"] = {request.optional_text("folder").value_or("")};
  for (const auto& secret : request.texts("secrets"))
    fields.emplace(formatted("secret.{}", fields.size()), ConnectionValue{secret, true});
  dataset.set_id(id);
  return dataset;
}

StoredDataset StoredDataset::of_connection(Connection connection, const Home& home) {
  Json secrets = Json::array();
  for (const auto& [name, value] : connection.fields) {
    if (name.starts_with("secret.")) secrets.push_back(value.text);
  }
  const Json request{
      {"spec", parse_json(connection.get("spec"))}, {"folder", connection.get("folder")}, {"secrets", secrets}};
  return {id_of_dataset(connection), parse_dataset(JsonObject(request), home), std::move(connection)};
}

void StoredDataset::set_id(const std::string& new_id) {
  id = new_id;
  connection.fields["id"] = {id};
}

bool StoredDataset::means_the_same(const StoredDataset& other) const {
  Connection moved = connection;
  moved.fields["folder"] = {other.connection.get("folder")};
  return moved == other.connection && definition.connection == other.definition.connection &&
         definition.data_locations == other.definition.data_locations;
}

LocationSettings StoredDataset::location(engine::DataFolder& folder) const {
  LocationSettings settings{definition.location_type, definition.connection,
                            formatted("{}/{}", folder.catalog().folder.text, id), definition.routing.captures()};
  if (settings.type == embedded_location)
    settings.connection.fields["path"] = {embedded_file(folder.home(), id).string()};
  return settings;
}

std::string id_of_dataset(const Connection& connection) { return connection.get("id"); }

Path embedded_file(const Home& home, const std::string& id) { return home.datasets() / (id + ".db"); }

std::string mark_prefix(const std::string& id) { return formatted("dataset/{}/", id); }

void erase_dataset(const std::string& id, const Home& home, events::Topics& topics) {
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
    std::filesystem::remove(embedded_file(home, id).concat(suffix));
  }
  events::Append removal;
  for (const auto& [name, value] : topics.marks(mark_prefix(id))) removal.marks[name] = std::nullopt;
  if (!removal.marks.empty()) topics.append(removal);
}

}  // namespace tablecast::dataset
