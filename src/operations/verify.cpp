#include "operations/verify.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/sealed_connection.h"
#include "dataset/definition/stored_dataset.h"
#include "dataset/service/datasets.h"
#include "operations/manifest.h"

namespace tablecast::operations {
namespace {

using catalog::Snapshot;

constexpr std::size_t listed_versions = 100;  // LIMIT

std::int64_t number(const std::string& text) { return parse_integer(text).value_or(0); }

// The server makes a new key, and a new file for a dataset, where it finds none. So it is their content that counts.
std::vector<Damage> check_connections(const Home& home, const Cut& cut, const Snapshot& catalog) {
  const auto key = name_within(home, home.secret_key());
  if (!exists(home.secret_key())) return {{key, "It is missing"}};
  std::optional<catalog::Vault> vault;
  try {
    vault.emplace(home.secret_key());
  } catch (const Error& error) {
    return {{key, error.what()}};
  }
  std::vector<Damage> damaged;
  const auto check = [&](Snapshot::Row row) {
    Connection connection;
    try {
      connection = catalog::unseal_connection(*vault, row[1], row[2]);
      if (connection.type != engine::dataset_connection_type || dataset::location_connection(connection, home)) return;
    } catch (const Error&) {
      if (connection.type.empty()) damaged.push_back({key, formatted("It does not open the connection of {}", row[0])});
      return;
    }
    const auto file = name_within(home, dataset::embedded_file(home, dataset::id_of_dataset(connection)));
    bool has_tables = cut.unreadable.contains(file);  // If so, it has been reported.
    if (cut.databases.contains(file)) {
      cut.databases.at(file).each("SELECT 1 FROM sqlite_schema LIMIT 1", [&](Snapshot::Row) { has_tables = true; });
    }
    if (!has_tables)
      damaged.push_back({file, formatted("It is missing or empty, but should hold the dataset {}", row[0])});
  };
  catalog.each(R"(SELECT p.name || '/' || c.name, n.type, n.sealed_fields
                  FROM collections c JOIN projects p ON p.key = c.project
                  JOIN connections n ON n.key = (SELECT max(key) FROM connections WHERE collection = c.key)
                  WHERE NOT c.deleted AND NOT p.deleted AND n.type != '')",
               check);
  return damaged;
}

// A version needs its own files, and those of its parents.
class Dependents {
 public:
  explicit Dependents(const Snapshot& catalog) {
    catalog.each(R"(SELECT v.key, v.parent, v.expired, p.name, c.name || '/' || t.name, c.name || '/' || f.name, v.id,
                           v.number
                    FROM versions v JOIN runs r ON r.key = v.run JOIN functions f ON f.key = r.function
                    LEFT JOIN tables t ON t.key = v.table_key
                    JOIN collections c ON c.key = coalesce(t.collection, f.collection)
                    JOIN projects p ON p.key = c.project)",
                 [&](Snapshot::Row row) {
                   if (!row[1].empty()) children_[number(row[1])].push_back(number(row[0]));
                   if (row[2] == "0") kept_[number(row[0])] = {row[3], row[4], row[5], row[6], number(row[7])};
                 });
    catalog.each("SELECT name, version FROM version_files JOIN files ON key = file",
                 [&](Snapshot::Row row) { holders_[row[0]].push_back(number(row[1])); });
  }

  void add_to(Damage& damage, const std::string& file) {
    std::set<std::int64_t, std::greater<>> reached;
    for (auto pending = holders_[file]; !pending.empty();) {
      const auto version = pending.back();
      pending.pop_back();
      if (reached.insert(version).second) pending.append_range(children_[version]);
    }
    for (const auto version : reached) {
      if (!kept_.contains(version)) continue;
      ++damage.affected;
      if (damage.versions.size() < listed_versions) damage.versions.push_back(kept_[version]);
    }
  }

 private:
  std::map<std::int64_t, AffectedVersion> kept_;
  std::map<std::int64_t, std::vector<std::int64_t>> children_;
  std::map<std::string, std::vector<std::int64_t>> holders_;
};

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

std::vector<Damage> check_databases(const Home& home, const Cut& cut, const GoOn& go_on) {
  std::vector<Damage> damaged;
  for (const auto& [name, problem] : cut.unreadable) damaged.push_back({name, problem});
  for (const auto& [name, snapshot] : cut.databases) {
    go_on();
    try {
      snapshot.check_integrity();
      if (name == name_within(home, home.catalog())) damaged.append_range(check_connections(home, cut, snapshot));
    } catch (const Error& error) {
      damaged.push_back({name, error.what()});
    }
  }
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

Findings verify(const Home& home, Cut cut, const StoredFiles& files, const GoOn& go_on) {
  Findings findings{std::ssize(cut.databases) + std::ssize(cut.unreadable) + std::ssize(cut.files),
                    check_databases(home, cut, go_on)};
  const bool is_catalog_whole =
      !std::ranges::contains(findings.damaged, name_within(home, home.catalog()), &Damage::file);
  cut.databases.clear();
  std::optional<Dependents> dependents;
  for (const auto& file : cut.files) {
    const auto problem = read_checked(
        file, [&](const store::ByteTaker& take) { files.read(file, take); }, [&](std::string_view) { go_on(); });
    if (!problem) continue;
    Damage& damage = findings.damaged.emplace_back(files.place + file.uri, *problem);
    if (!is_catalog_whole) continue;
    if (!dependents) dependents.emplace(Snapshot(home.catalog()));
    dependents->add_to(damage, file.uri);
  }
  return findings;
}

Findings verify_backup(const Home& backup) {
  const Manifest manifest = read_manifest(backup);
  Findings findings = verify(backup, cut_of(backup), files_in_folder(backup), [] {});
  for (const auto& file : manifest.files) {
    if (std::ranges::contains(findings.damaged, file.uri, &Damage::file)) continue;
    const auto problem = read_checked(
        file, [&](const store::ByteTaker& take) { store::read_pieces(backup.root / file.uri, take); },
        [](std::string_view) {});
    if (problem) findings.damaged.push_back({file.uri, *problem});
  }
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
