#include <algorithm>

#include "base/error.h"
#include "engine/scheduling/server_pause.h"
#include "operations/backup.h"
#include "operations/manifest.h"

namespace tablecast::operations {
namespace {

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
  const Cut cut = cut_of(backup);
  for (const auto& [name, problem] : cut.unreadable) fail(Code::invalid, "The backup's {}: {}", name, problem);
  for (const auto& file : cut.files) copy(file, backup.store() / file.uri, home.store() / file.uri);
  BackupReport report = copies.sync();
  publish_files({&catalog, 1});
  report.path = home.root;
  report.taken = manifest.taken;
  return report;
}

}  // namespace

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

}  // namespace tablecast::operations
