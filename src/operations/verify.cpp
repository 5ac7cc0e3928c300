#include "operations/verify.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/connections.h"
#include "dataset/definition/stored_dataset.h"
#include "dataset/service/datasets.h"
#include "versions/version_files.h"

namespace tablecast::operations {
namespace {

using catalog::Snapshot;

constexpr std::size_t listed_versions = 100;  // LIMIT

// The server makes a new key, and a new file for a dataset, where it finds none. So it is their content that counts.
std::vector<Damage> check_connections(const Home& home, const FolderSnapshot& snapshot, const Snapshot& catalog) {
  const auto key = name_within(home, home.secret_key());
  if (!exists(home.secret_key())) return {{key, "It is missing"}};
  std::optional<catalog::Vault> vault;
  try {
    vault.emplace(home.secret_key());
  } catch (const Error& error) {
    return {{key, error.what()}};
  }
  std::vector<Damage> damaged;
  for (const auto& [collection, type, fields] : catalog::sealed_connections(catalog)) {
    Connection connection;
    try {
      connection = catalog::unseal_connection(*vault, type, fields);
      if (connection.type != engine::dataset_connection_type || dataset::location_connection(connection, home))
        continue;
    } catch (const Error&) {
      if (connection.type.empty())
        damaged.push_back({key, formatted("It does not open the connection of {}", collection)});
      continue;
    }
    const auto file = name_within(home, dataset::embedded_file(home, dataset::id_of_dataset(connection)));
    if (snapshot.unreadable.contains(file)) continue;  // It has been reported.
    if (snapshot.databases.contains(file) && snapshot.databases.at(file).has_tables()) continue;
    damaged.push_back({file, formatted("It is missing or empty, but should hold the dataset {}", collection)});
  }
  return damaged;
}

}  // namespace

std::optional<std::string> read_checked(const DataFile& expected,
                                        const std::function<void(const store::ByteTaker&)>& read,
                                        const store::ByteTaker& take) {
  store::Checksum checksum;
  bool is_taking = false;
  try {
    read([&](std::string_view piece) {
      checksum.add(piece);
      is_taking = true;
      take(piece);
      is_taking = false;
    });
  } catch (const Error& error) {
    if (is_taking || error.is_passing() || error.code() == Code::canceled) throw;
    return error.code() == Code::not_found ? "It is missing" : error.what();
  }
  if (checksum.bytes() != expected.bytes) {
    return formatted("It has {}, not {}", counted(checksum.bytes(), "byte"), expected.bytes);
  }
  if (checksum.text() != expected.checksum) return "Its checksum is wrong";
  return std::nullopt;
}

std::vector<Damage> check_databases(const Home& home, const FolderSnapshot& snapshot, const CancelCheck& check_cancel) {
  std::vector<Damage> damaged;
  for (const auto& [name, problem] : snapshot.unreadable) damaged.push_back({name, problem});
  for (const auto& [name, database] : snapshot.databases) {
    check_cancel();
    try {
      database.check_integrity();
      if (name == name_within(home, home.catalog())) damaged.append_range(check_connections(home, snapshot, database));
    } catch (const Error& error) {
      damaged.push_back({name, error.what()});
    }
  }
  return damaged;
}

std::vector<Damage> check_contents(const Home& home, const FolderSnapshot& snapshot, const CancelCheck& check_cancel) {
  std::vector<Damage> damaged;
  const auto catalog = name_within(home, home.catalog());
  catalog::each_content(snapshot.databases.at(catalog), [&](const DataFile& file, const std::string& content) {
    check_cancel();
    if (auto problem = versions::find_damage(file, content)) damaged.push_back({catalog + "/" + file.uri, *problem});
  });
  return damaged;
}

StoredFiles files_in_folder(const Home& home) {
  return {name_within(home, home.store()) + "/", [home](const DataFile& file, const store::ByteTaker& take) {
            store::read_pieces(home.store() / file.uri, take);
          }};
}

StoredFiles files_of(const Home& home, const store::Store& store) {
  if (!store.is_in_bucket()) return files_in_folder(home);
  const Scan nameless = store.locate(Scan::of_files({}, {DataFile()}));
  return {nameless.files().front().uri, std::bind_front(&store::Store::read, &store)};
}

Findings verify(const Home& home, FolderSnapshot snapshot, const StoredFiles& files, const CancelCheck& check_cancel) {
  Findings findings{std::ssize(snapshot.databases) + std::ssize(snapshot.unreadable) + std::ssize(snapshot.files),
                    check_databases(home, snapshot, check_cancel)};
  const bool is_catalog_whole =
      !std::ranges::contains(findings.damaged, name_within(home, home.catalog()), &Damage::file);
  auto in_files = is_catalog_whole ? check_contents(home, snapshot, check_cancel) : std::vector<Damage>();
  snapshot.databases.clear();
  for (const auto& file : snapshot.files) {
    const auto problem = read_checked(
        file, [&](const store::ByteTaker& take) { files.read(file, take); }, [&](std::string_view) { check_cancel(); });
    if (problem) in_files.push_back({files.place + file.uri, *problem});
  }

  if (is_catalog_whole && !in_files.empty()) {
    catalog::FileDependents dependents{Snapshot(home.catalog())};
    for (Damage& damage : in_files) {
      const auto affected = dependents.of(Path(damage.file).filename());
      damage.affected = std::ssize(affected);
      damage.versions.append_range(affected | std::views::take(listed_versions));
    }
  }
  findings.damaged.append_range(in_files);
  return findings;
}

Json to_json(const Findings& findings) {
  Json damaged = Json::array();
  for (const auto& damage : findings.damaged) {
    Json versions = Json::array();
    for (const auto& version : damage.versions) {
      versions.push_back({{"project", version.project},
                          {"table", version.table.empty() ? Json() : Json(version.table)},
                          {"function", version.function},
                          {"version", version.id},
                          {"number", version.number}});
    }
    damaged.push_back({{"file", damage.file},
                       {"problem", damage.problem},
                       {"affected", damage.affected},
                       {"versions", std::move(versions)}});
  }
  return {{"files", findings.files}, {"damaged", std::move(damaged)}};
}

}  // namespace tablecast::operations
