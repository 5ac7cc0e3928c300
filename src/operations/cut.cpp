#include "operations/cut.h"

#include "base/text.h"
#include "engine/engine.h"
#include "events/topics.h"

namespace tablecast::operations {
namespace {

void open_database(Cut& cut, const Home& home, const Path& file) {
  try {
    if (!exists(file)) fail(Code::not_found, "It is missing");
    // SQLite would take it for a new database.
    if (file.parent_path() != home.datasets() && std::filesystem::is_empty(file)) fail(Code::invalid, "It is empty");
    cut.databases.try_emplace(name_within(home, file), file);
  } catch (const Error& error) {
    if (error.is_passing()) throw error.at(file.string());
    const bool was_just_deleted = file.parent_path() == home.datasets() && !exists(file);
    if (!was_just_deleted) cut.unreadable[name_within(home, file)] = error.what();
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

Cut open_databases(const Home& home) {
  Cut cut;
  std::error_code no_datasets;
  for (const auto& entry : std::filesystem::directory_iterator(home.datasets(), no_datasets)) {
    const Path& file = entry.path();
    const bool is_ours = file.extension() == ".db" && is_random_id(file.stem().string());
    if (is_ours && !is_half_made(file)) open_database(cut, home, file);
  }
  open_database(cut, home, home.events());
  open_database(cut, home, home.catalog());
  return cut;
}

void list_files(Cut& cut, const Home& home) {
  const auto catalog = cut.databases.find(name_within(home, home.catalog()));
  if (catalog == cut.databases.end()) return;
  try {
    catalog->second.each("SELECT name, bytes, checksum FROM files WHERE key IN (SELECT file FROM version_files)",
                         [&](catalog::Snapshot::Row row) {
                           if (row[0].contains('/')) fail(Code::invalid, "It names a file outside the store");
                           cut.files.push_back({row[0], 0, parse_integer(row[1]).value_or(0), row[2]});
                         });
  } catch (const Error& error) {
    cut.unreadable[catalog->first] = error.what();
    cut.databases.erase(catalog);
  }
}

}  // namespace

Cut cut_of(engine::Engine& engine, events::Topics& topics) {
  Cut cut;
  // gc decides in a transaction too, so it has either marked a file dead already or will see the pin.
  const catalog::Transaction no_commits(engine.catalog().database);
  topics.without_appends([&] { cut = open_databases(engine.home()); });
  list_files(cut, engine.home());
  std::vector<std::string> names;
  for (const auto& file : cut.files) names.push_back(file.uri);
  cut.pin = engine.catalog().pins.pin(std::move(names));
  return cut;
}

Cut cut_of(const Home& home) {
  Cut cut = open_databases(home);
  list_files(cut, home);
  return cut;
}

std::string name_within(const Home& home, const Path& file) { return file.lexically_relative(home.root); }

std::vector<Path> small_files(const Home& home) {
  std::vector files{home.secret_key(), home.token(), home.settings()};
  std::erase_if(files, [](const Path& file) { return !exists(file); });
  return files;
}

}  // namespace tablecast::operations
