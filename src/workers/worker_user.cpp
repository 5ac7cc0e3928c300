#include "workers/worker_user.h"

#include <algorithm>
#include <array>

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

namespace tablecast::workers {
namespace {

struct stat facts_of(const Path& path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) fail_with_errno("Cannot read " + path.string());
  return facts;
}

void set_owner(const Path& path, unsigned user, unsigned group) {
  if (::chown(path.c_str(), user, group) != 0) fail_with_errno("Cannot change the owner of " + path.string());
}

// By its start, to take in a database's journal.
bool is_servers_own(const Path& path, const Home& home) {
  const std::array own{home.catalog(), home.events(), home.secret_key(), home.token(),
                       home.log(),     home.store(),  home.settings(),   home.datasets()};
  return std::ranges::any_of(own, [&](const Path& each) { return path.native().starts_with(each.native()); });
}

}  // namespace

SystemUser find_worker_user(const std::string& name) {
  const passwd* entry = ::getpwnam(name.c_str());
  if (entry == nullptr) fail(Code::invalid, "This machine has no user '{}'", name);
  if (entry->pw_uid == 0 || entry->pw_gid == 0)
    fail(Code::invalid, "'{}' is root, or in its group. Name another", name);
  if (::geteuid() != 0) fail(Code::invalid, "Only a server that runs as root can start workers as '{}'", name);
  return {name, entry->pw_uid, entry->pw_gid, entry->pw_dir};
}

void admit_to_scratch(const SystemUser& user, const Home& home) {
  const auto root = facts_of(home.root);
  if (root.st_uid == user.id || (root.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Code::invalid, "With 'worker_user', only root may be able to write in {}", home.root.string());
  }
  // What is in a private folder may have relied on that. In a shared one, only our own files are ours to close.
  const bool was_private = (root.st_mode & S_IXOTH) == 0;
  for (const auto& entry : std::filesystem::directory_iterator(home.root)) {
    if (!entry.exists() || !(is_servers_own(entry.path(), home) || (was_private && !entry.is_symlink()))) continue;
    const auto facts = facts_of(entry.path());
    if (facts.st_uid == user.id) fail(Code::invalid, "{} must not belong to '{}'", entry.path().string(), user.name);
    set_mode(entry.path(), facts.st_mode & S_IRWXU);
  }
  let_through(home.scratch(), user);
  if (const Path environments = home.root / "environments"; exists(environments)) let_through(environments, user);
  set_mode(home.root, root.st_mode | S_IXGRP | S_IXOTH);
}

void let_through(const Path& folder, const SystemUser& user) {
  set_owner(folder, ::geteuid(), user.group);
  set_mode(folder, 0710);
}

void give_folder(const Path& folder, const SystemUser& user) {
  set_mode(folder, 0700);
  set_owner(folder, user.id, user.group);
}

void set_mode(const Path& path, unsigned mode) {
  if (::chmod(path.c_str(), mode & ALLPERMS) != 0) fail_with_errno("Cannot change the mode of " + path.string());
}

}  // namespace tablecast::workers
