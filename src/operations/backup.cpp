#include "operations/backup.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/error.h"
#include "engine/data_folder.h"
#include "engine/scheduling/server_pause.h"

namespace tablecast::operations {
namespace {

// `backup.json`, which makes a folder a backup. It lists every file but the store's, which the catalog lists.
struct Manifest {
  Timestamp taken;
  std::optional<std::string> source;  // The data folder's path.
  std::vector<DataFile> files;        // Each `uri` is a path within the backup.
};

constexpr int format = 1;

Manifest parse_manifest(const Json& json) {
  const JsonObject fields(json);
  if (const auto found = fields.optional_integer("format").value_or(0); found > format) {
    fail(Code::invalid, "The backup has format {}, and this release reads up to {}. Use a later release", found,
         format);
  }
  const auto taken = parse_timestamp(fields.text("taken"));
  if (!taken || fields.text("sha256_of_files") != content_hash(to_text(fields.value("files")))) {
    fail(Code::invalid, "It is damaged");
  }
  Manifest manifest{*taken, fields.optional_text("source")};
  for (const auto& file : fields.objects("files")) {
    const auto name = file.text("name");
    if (name.starts_with('/') || name.contains("..")) fail(Code::invalid, "'{}' is outside the backup", name);
    manifest.files.push_back({name, 0, file.optional_integer("bytes").value_or(0), file.text("checksum")});
  }
  return manifest;
}

Path manifest_file(const Home& backup) { return backup.root / "backup.json"; }

void write_manifest(const Home& backup, const Manifest& manifest) {
  Json files = Json::array();
  for (const auto& file : manifest.files) {
    files.push_back({{"name", file.uri}, {"bytes", file.bytes}, {"checksum", file.checksum}});
  }
  const Json json{{"format", format},
                  {"release", TABLECAST_VERSION},
                  {"taken", format_timestamp(manifest.taken)},
                  {"source", manifest.source.value()},
                  {"files", files},
                  {"sha256_of_files", content_hash(to_text(files))}};
  replace_file(manifest_file(backup), json.dump(1) + "\n", 0600);
}

Manifest read_manifest(const Home& backup) {
  const Path file = manifest_file(backup);
  if (!is_directory(backup.root)) fail(Code::not_found, "There is no folder {}", backup.root.string());
  if (!exists(file)) {
    fail(Code::invalid, "{} is not a finished backup: it has no {}", backup.root.string(), file.filename().string());
  }
  return at_place(file.string(), [&] { return parse_manifest(parse_json(read_file(file))); });
}

// Nothing else may be lost with it.
void check_is_replaceable(const Home& backup, const Home& home, const FolderId& folder) {
  const Manifest manifest = read_manifest(backup);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(backup.root)) {
    const Path& path = entry.path();
    if (path == manifest_file(backup) || path == backup.store() || path == backup.datasets() ||
        (path.parent_path() == backup.store() && store::is_file_name(path.filename().string())) ||
        std::ranges::contains(manifest.files, name_within(backup, path), &DataFile::uri)) {
      continue;
    }
    fail(Code::conflict, "{} is no part of the backup there. Move it, or name a new folder", path.string());
  }
  if (at_place(backup.catalog().string(), [&] { return catalog::folder_of(catalog::Snapshot(backup.catalog())); }) !=
      folder) {
    fail(Code::conflict, "{} is a backup of another data folder. Name a new folder", backup.root.string());
  }
  // A restored copy has its original's id, and may be older than this backup.
  if (manifest.source && *manifest.source != canonical(home.root).string()) {
    fail(Code::conflict, "{} is a backup of the data folder at {}. Name a new folder, or remove that backup first",
         backup.root.string(), *manifest.source);
  }
}

// Whether it holds an earlier backup.
bool check_target(const Path& target, engine::DataFolder& data) {
  if (!target.is_absolute())
    fail(Code::invalid, "The backup's path must be absolute, as it is on the server's machine");
  if (is_within(target, data.home().root)) fail(Code::invalid, "{} is inside the data folder", target.string());
  std::error_code unreadable;
  const auto status = symlink_status(target, unreadable);
  if (!exists(status) || (is_directory(status) && std::filesystem::is_empty(target, unreadable))) return false;
  if (!is_directory(status) || !exists(manifest_file({target}), unreadable)) {
    fail(Code::conflict, "{} already exists, and is not a backup. Name a new folder", target.string());
  }
  check_is_replaceable({target}, data.home(), data.catalog().folder);
  return true;
}

// Afterwards `fresh` is gone, or holds the old backup.
void put_in_place_of(const Path& old, const Path& fresh) {
  sync_path(fresh);
  if (::renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, old.c_str(), RENAME_EXCHANGE) != 0) {
    if (errno != EINVAL) fail_with_errno("Cannot replace " + old.string());
    // A network file system cannot swap two names. A kill between these steps leaves the old backup under this one.
    const Path aside = formatted("{}.replaced-{:.8}", old.string(), random_id());
    publish_files(std::array{Move{old, aside}});
    try {
      publish_files(std::array{Move{fresh, old}});
    } catch (const Error&) {
      publish_files(std::array{Move{aside, old}});
      throw;
    }
    publish_files(std::array{Move{aside, fresh}});
  }
  sync_path(old.parent_path());
}

[[noreturn]] void refuse_damage(std::string_view file, std::string_view problem) {
  fail(Code::conflict, "No backup was made, as {} is damaged. {}. To see all damage: tablecast server verify", file,
       problem);
}

// The folder in which a backup grows, under a name that says so.
class Unfinished {
 public:
  explicit Unfinished(const Path& target) : path_(formatted("{}.unfinished-{:.8}", target.string(), random_id())) {
    create_folders(target.parent_path());
    if (::mkdir(path_.c_str(), 0700) != 0)
      fail_with_errno("Cannot create a folder in " + target.parent_path().string());
  }
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;
  ~Unfinished() {
    std::error_code left_behind;
    std::filesystem::remove_all(path_, left_behind);
  }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

DataFile measured(const Home& backup, const std::string& name) {
  store::Checksum checksum;
  store::read_pieces(backup.root / name, [&](std::string_view piece) { checksum.add(piece); });
  return {name, 0, checksum.bytes(), checksum.text()};
}

// Copies files into a new folder, and makes them durable together.
class CheckedCopies {
 public:
  // Returns what is wrong with the original, as read_checked does.
  std::optional<std::string> copy(const DataFile& expected, const std::function<void(const store::ByteTaker&)>& read,
                                  const Path& target, const CancelCheck& check_cancel);
  void add(const Path& written);
  // In place of a copy. False if `earlier` is missing or damaged, or cannot be linked.
  bool link(const DataFile& expected, const Path& earlier, const Path& target, const CancelCheck& check_cancel);
  // Gives the report's counts.
  BackupReport sync() const;

 private:
  std::vector<Path> files_;
  std::vector<Path> links_;
};

std::optional<std::string> CheckedCopies::copy(const DataFile& expected,
                                               const std::function<void(const store::ByteTaker&)>& read,
                                               const Path& target, const CancelCheck& check_cancel) {
  const auto file = open_file(target, O_WRONLY | O_CREAT | O_EXCL, 0600);
  add(target);
  return read_checked(expected, read, [&](std::string_view piece) {
    check_cancel();
    write_all(file, piece, target);
  });
}

void CheckedCopies::add(const Path& written) { files_.push_back(written); }

bool CheckedCopies::link(const DataFile& expected, const Path& earlier, const Path& target,
                         const CancelCheck& check_cancel) {
  const auto read = [&](const store::ByteTaker& take) { store::read_pieces(earlier, take); };
  if (is_symlink(earlier) || read_checked(expected, read, [&](std::string_view) { check_cancel(); }) ||
      ::link(earlier.c_str(), target.c_str()) != 0) {
    return false;
  }
  links_.push_back(target);
  return true;
}

BackupReport CheckedCopies::sync() const {
  BackupReport report{.files = std::ssize(files_) + std::ssize(links_), .copied_files = std::ssize(files_)};
  std::set<Path> folders;
  const auto size_of = [&](const Path& file) {
    folders.insert(file.parent_path());
    return static_cast<std::int64_t>(file_size(file));
  };
  for (const auto& file : files_) {
    sync_path(file);
    report.copied_bytes += size_of(file);
  }
  report.bytes = report.copied_bytes;
  for (const auto& file : links_) report.bytes += size_of(file);
  for (const auto& folder : folders) sync_path(folder);
  return report;
}

// All but what a new disk or a failed start leaves.
std::vector<Path> contents_of(const Home& home) {
  std::vector<Path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(home.root)) {
    const Path& path = entry.path();
    if (path != home.lock() && path != home.log() && path.filename() != "lost+found") paths.push_back(path);
  }
  return paths;
}

BackupReport copy_into(const Home& home, const Home& backup, const Manifest& manifest) {
  CheckedCopies copies;
  const auto copy = [&](const DataFile& file, const Path& source, const Path& target) {
    const auto read = [&](const store::ByteTaker& take) { store::read_pieces(source, take); };
    if (const auto problem = copies.copy(file, read, target, [] {})) {
      fail(Code::invalid, "Nothing was restored, as {} is damaged. {}. To see all damage: tablecast server verify {}",
           source.string(), *problem, backup.root.string());
    }
  };
  for (const auto& folder : {home.store(), home.datasets()}) {
    create_folders(folder);
    permissions(folder, std::filesystem::perms::owner_all);
  }
  const Move catalog{Path(home.catalog()).concat(".restoring"), home.catalog()};
  for (const auto& file : manifest.files) {
    const Path target = home.root / file.uri;
    copy(file, backup.root / file.uri, target == catalog.to ? catalog.from : target);
  }
  const FolderSnapshot snapshot = snapshot_of(backup);
  for (const auto& [name, problem] : snapshot.unreadable) fail(Code::invalid, "The backup's {}: {}", name, problem);
  for (const auto& file : snapshot.files) copy(file, backup.store() / file.uri, home.store() / file.uri);
  BackupReport report = copies.sync();
  publish_files({&catalog, 1});
  report.path = home.root;
  report.taken = manifest.taken;
  return report;
}

}  // namespace

BackupReport back_up(engine::DataFolder& data, events::Topics& topics, const Path& given,
                     const CancelCheck& check_cancel) {
  const Home& home = data.home();
  const Path target = (given / "").lexically_normal().parent_path();
  const bool replaces = check_target(target, data);
  const Unfinished folder(target);
  const Home backup{folder.path()};
  for (const auto& part : {backup.store(), backup.datasets()}) create_folders(part);

  FolderSnapshot snapshot = snapshot_of(data, topics);
  Manifest manifest{now(), canonical(home.root).string()};
  for (const auto& [name, problem] : snapshot.unreadable) refuse_damage(name, problem);
  // These first, as their logs cannot be emptied while the snapshots last.
  for (; !snapshot.databases.empty(); snapshot.databases.erase(snapshot.databases.begin())) {
    const auto& [name, database] = *snapshot.databases.begin();
    at_place("Copying " + name, [&] { database.copy_to(backup.root / name, check_cancel); });
    manifest.files.push_back({name});
  }
  for (const auto& file : small_files(home)) {
    manifest.files.push_back({name_within(home, file)});
    write_file(backup.root / manifest.files.back().uri, read_file(file), 0600);
  }
  for (const auto& damage : check_databases(backup, snapshot_of(backup), check_cancel))
    refuse_damage(damage.file, damage.problem);
  for (const auto& damage : check_contents(backup, snapshot_of(backup), check_cancel))
    refuse_damage(damage.file, damage.problem);

  CheckedCopies copies;
  for (auto& file : manifest.files) {
    file = measured(backup, file.uri);
    copies.add(backup.root / file.uri);
  }
  for (const auto& file : snapshot.files) {
    if (replaces && copies.link(file, Home{target}.store() / file.uri, backup.store() / file.uri, check_cancel))
      continue;
    const auto read = [&](const store::ByteTaker& take) { data.store().read(file, take); };
    if (const auto problem = copies.copy(file, read, backup.store() / file.uri, check_cancel)) {
      refuse_damage(files_of(home, data.store()).place + file.uri, *problem);
    }
  }
  BackupReport report = copies.sync();
  write_manifest(backup, manifest);
  // It is looked at again, as copying may have taken hours.
  if (check_target(target, data)) {
    put_in_place_of(target, backup.root);
  } else {
    publish_files(std::array{Move{backup.root, target}});
  }
  report.path = target;
  report.taken = manifest.taken;
  return report;
}

Json to_json(const BackupReport& report) {
  return {
      {"path", report.path.string()}, {"taken", format_timestamp(report.taken)}, {"files", report.files},
      {"bytes", report.bytes},        {"copied_files", report.copied_files},     {"copied_bytes", report.copied_bytes}};
}

BackupReport restore(const Home& backup, const Home& home, bool resumes) {
  const Manifest manifest = read_manifest(backup);
  if (const auto contents = contents_of(home); !contents.empty()) {
    fail(Code::conflict, "{} is not empty: it has {}. Move it aside, or set TABLECAST_HOME to a new folder",
         home.root.string(), std::ranges::min(contents).filename().string());
  }
  try {
    if (!resumes) engine::record_pause(home);
    return copy_into(home, backup, manifest);
  } catch (const std::exception&) {
    for (const auto& path : contents_of(home)) std::filesystem::remove_all(path);
    throw;
  }
}

Findings verify_backup(const Home& backup) {
  const Manifest manifest = read_manifest(backup);
  Findings findings = verify(backup, snapshot_of(backup), files_in_folder(backup), [] {});
  for (const auto& file : manifest.files) {
    if (std::ranges::contains(findings.damaged, file.uri, &Damage::file)) continue;
    const auto problem = read_checked(
        file, [&](const store::ByteTaker& take) { store::read_pieces(backup.root / file.uri, take); },
        [](std::string_view) {});
    if (problem) findings.damaged.push_back({file.uri, *problem});
  }
  return findings;
}

void check_is_backup(const Home& backup) { read_manifest(backup); }

}  // namespace tablecast::operations
