#include "operations/backup.h"

#include <algorithm>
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
  std::vector<DataFile> files;  // Each `uri` is a path within the backup.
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
  Manifest manifest{*taken};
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

void check_target(const Path& target, const Home& home) {
  if (!target.is_absolute())
    fail(Code::invalid, "The backup's path must be absolute, as it is on the server's machine");
  if (is_within(target, home.root)) fail(Code::invalid, "{} is inside the data folder", target.string());
  std::error_code unreadable;
  if (exists(symlink_status(target, unreadable)) &&
      !(is_directory(symlink_status(target)) && std::filesystem::is_empty(target, unreadable))) {
    fail(Code::conflict, "{} already exists. Name a new folder", target.string());
  }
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
  // Gives the report's counts.
  BackupReport sync() const;

 private:
  std::vector<Path> files_;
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

BackupReport CheckedCopies::sync() const {
  BackupReport report{.files = std::ssize(files_)};
  std::set<Path> folders;
  for (const auto& file : files_) {
    sync_path(file);
    folders.insert(file.parent_path());
    report.bytes += static_cast<std::int64_t>(file_size(file));
  }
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
  check_target(target, home);
  const Unfinished folder(target);
  const Home backup{folder.path()};
  for (const auto& part : {backup.store(), backup.datasets()}) create_folders(part);

  FolderSnapshot snapshot = snapshot_of(data, topics);
  Manifest manifest{now()};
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

  CheckedCopies copies;
  for (auto& file : manifest.files) {
    file = measured(backup, file.uri);
    copies.add(backup.root / file.uri);
  }
  for (const auto& file : snapshot.files) {
    const auto read = [&](const store::ByteTaker& take) { data.store().read(file, take); };
    if (const auto problem = copies.copy(file, read, backup.store() / file.uri, check_cancel)) {
      refuse_damage(files_of(home, data.store()).place + file.uri, *problem);
    }
  }
  BackupReport report = copies.sync();
  write_manifest(backup, manifest);
  const Move move{backup.root, target};
  publish_files({&move, 1});
  report.path = target;
  report.taken = manifest.taken;
  return report;
}

Json to_json(const BackupReport& report) {
  return {{"path", report.path.string()},
          {"taken", format_timestamp(report.taken)},
          {"files", report.files},
          {"bytes", report.bytes}};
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
