#include "operations/backup.h"

#include <set>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "engine/engine.h"
#include "operations/manifest.h"

namespace tablecast::operations {
namespace {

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

}  // namespace

std::optional<std::string> CheckedCopies::copy(const DataFile& expected,
                                               const std::function<void(const store::ByteTaker&)>& read,
                                               const Path& target, const GoOn& go_on) {
  const auto file = open_file(target, O_WRONLY | O_CREAT | O_EXCL, 0600);
  add(target);
  return read_checked(expected, read, [&](std::string_view piece) {
    go_on();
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

BackupReport back_up(engine::Engine& engine, events::Topics& topics, const Path& given, const GoOn& go_on) {
  const Home& home = engine.home();
  const Path target = (given / "").lexically_normal().parent_path();
  check_target(target, home);
  const Unfinished folder(target);
  const Home backup{folder.path()};
  for (const auto& part : {backup.store(), backup.datasets()}) create_folders(part);

  Cut cut = cut_of(engine, topics);
  Manifest manifest{now()};
  for (const auto& [name, problem] : cut.unreadable) refuse_damage(name, problem);
  // These first, as their logs cannot be emptied while the snapshots last.
  for (; !cut.databases.empty(); cut.databases.erase(cut.databases.begin())) {
    const auto& [name, snapshot] = *cut.databases.begin();
    at_place("Copying " + name, [&] { snapshot.copy_to(backup.root / name, go_on); });
    manifest.files.push_back({name});
  }
  for (const auto& file : small_files(home)) {
    manifest.files.push_back({name_within(home, file)});
    write_file(backup.root / manifest.files.back().uri, read_file(file), 0600);
  }
  for (const auto& damage : check_databases(backup, cut_of(backup), go_on)) refuse_damage(damage.file, damage.problem);

  CheckedCopies copies;
  for (auto& file : manifest.files) {
    file = measured(backup, file.uri);
    copies.add(backup.root / file.uri);
  }
  for (const auto& file : cut.files) {
    const auto read = [&](const store::ByteTaker& take) { engine.store().read(file, take); };
    if (const auto problem = copies.copy(file, read, backup.store() / file.uri, go_on)) {
      refuse_damage(files_of(home, engine.store()).place + file.uri, *problem);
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

}  // namespace tablecast::operations
