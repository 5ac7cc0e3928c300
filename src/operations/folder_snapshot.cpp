#include "operations/folder_snapshot.h"

#include "base/error.h"
#include "engine/data_folder.h"
#include "events/topics.h"

namespace tablecast::operations {
namespace {

void open_database(FolderSnapshot& snapshot, const Home& home, const Path& file) {
  try {
    if (!exists(file)) fail(Code::not_found, "It is missing");
    // SQLite would take it for a new database.
    if (file.parent_path() != home.datasets() && std::filesystem::is_empty(file)) fail(Code::invalid, "It is empty");
    snapshot.databases.try_emplace(name_within(home, file), file);
  } catch (const Error& error) {
    if (error.is_passing()) throw error.at(file.string());
    const bool was_just_deleted = file.parent_path() == home.datasets() && !exists(file);
    if (!was_just_deleted) snapshot.unreadable[name_within(home, file)] = error.what();
  }
}

// SQLite uses a rollback journal only to write a new file's first page, before it has a table or a dataset names it. If
// a crash comes then, only a writer could open the file, and none ever will.
bool is_half_made(const Path& file) {
  constexpr std::uintmax_t page_bytes = 4096;
  std::error_code just_deleted;
  return exists(Path(file).concat("-journal")) && !exists(Path(file).concat("-wal")) &&
         file_size(file, just_deleted) <= page_bytes;
}

FolderSnapshot open_databases(const Home& home) {
  FolderSnapshot snapshot;
  std::error_code no_datasets;
  for (const auto& entry : std::filesystem::directory_iterator(home.datasets(), no_datasets)) {
    const Path& file = entry.path();
    const bool is_ours = file.extension() == ".db" && is_random_id(file.stem().string());
    if (is_ours && !is_half_made(file)) open_database(snapshot, home, file);
  }
  open_database(snapshot, home, home.events());
  open_database(snapshot, home, home.catalog());
  return snapshot;
}

void list_files(FolderSnapshot& snapshot, const Home& home) {
  const auto catalog = snapshot.databases.find(name_within(home, home.catalog()));
  if (catalog == snapshot.databases.end()) return;
  try {
    snapshot.files = catalog::needed_files(catalog->second);
  } catch (const Error& error) {
    snapshot.unreadable[catalog->first] = error.what();
    snapshot.databases.erase(catalog);
  }
}

}  // namespace

FolderSnapshot snapshot_of(engine::DataFolder& data, events::Topics& topics) {
  FolderSnapshot snapshot;
  // gc decides in a transaction too, so it has either marked a file dead already or will see the pin.
  const catalog::Transaction no_commits(data.catalog().database);
  topics.without_appends([&] { snapshot = open_databases(data.home()); });
  list_files(snapshot, data.home());
  std::vector<std::string> names;
  for (const auto& file : snapshot.files) names.push_back(file.uri);
  snapshot.pin = data.catalog().pins.pin(std::move(names));
  return snapshot;
}

FolderSnapshot snapshot_of(const Home& home) {
  FolderSnapshot snapshot = open_databases(home);
  list_files(snapshot, home);
  return snapshot;
}

std::string name_within(const Home& home, const Path& file) { return file.lexically_relative(home.root); }

std::vector<Path> small_files(const Home& home) {
  std::vector files{home.secret_key(), home.token(), home.settings()};
  std::erase_if(files, [](const Path& file) { return !exists(file); });
  return files;
}

}  // namespace tablecast::operations
