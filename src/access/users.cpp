#include "access/users.h"

#include <cctype>

#include "access/passwords.h"

namespace tablecast::access {
namespace {

User read_user(catalog::Query& row) {
  return {row.read<UserKey>(), row.read<std::string>(), row.read<Timestamp>(), row.read<bool>()};
}

void check_user_name(std::string_view name) {
  constexpr std::size_t longest = 64;  // LIMIT
  const auto is_plain = [](unsigned char c) { return c < 0x80 && std::isalnum(c) != 0; };
  if (name.empty() || name.size() > longest || !is_plain(name[0]) ||
      !std::ranges::all_of(name, [&](char c) { return is_plain(c) || std::string_view("._-@").contains(c); })) {
    fail(Code::invalid,
         "'{}' is not a valid user name: use at most {} letters, digits and . _ - @, and start with a "
         "letter or digit",
         name.substr(0, 2 * longest), longest);
  }
}

}  // namespace

std::vector<User> Users::all() const {
  auto users = database_.rows(read_user, "SELECT key, name, created, password IS NOT NULL FROM users ORDER BY name");
  auto roles = read_roles(database_);
  for (auto& user : users) user.roles = std::move(roles[user.key]);
  return users;
}

User Users::get(const std::string& name) const {
  const auto users = all();
  const auto found = std::ranges::find(users, name, &User::name);
  if (found == users.end()) fail(Code::not_found, "There is no user '{}'", name);
  return *found;
}

UserKey Users::changeable(const std::string& name) const {
  if (name == owner_name) {
    fail(Code::conflict, "'{}' stands for the server's own token, and cannot be changed. Name another user", name);
  }
  return get(name).key;
}

void Users::create(const std::string& name, const std::optional<std::string>& password, const Roles& roles) {
  check_user_name(name);
  const auto hash = password.transform(hash_password);
  catalog::Transaction transaction(database_);
  // In any case, so that nobody passes for another in the audit log.
  if (const auto taken = database_.value<std::string>("SELECT name FROM users WHERE name = ? COLLATE NOCASE", name)) {
    fail(Code::conflict, "The user '{}' already exists", *taken);
  }
  const auto user =
      database_.insert<UserKey>("INSERT INTO users (name, password, created) VALUES (?, ?, ?)", name, hash, now());
  for (const auto& [project, role] : roles) write_role(user, project, role);
  keyring_.commit(transaction);
}

void Users::remove(const std::string& name) {
  catalog::Transaction transaction(database_);
  database_.execute("DELETE FROM users WHERE key = ?", changeable(name));
  keyring_.commit(transaction);
}

void Users::set_password(const std::string& name, const std::string& password, const TokenId& kept) {
  const auto hash = hash_password(password);
  catalog::Transaction transaction(database_);
  const UserKey user = changeable(name);
  database_.execute("UPDATE users SET password = ? WHERE key = ?", hash, user);
  database_.execute("DELETE FROM tokens WHERE user = ? AND kind = 'login' AND id <> ?", user, kept);
  keyring_.commit(transaction);
}

void Users::set_role(const std::string& name, const std::string& project, std::optional<Role> role) {
  catalog::Transaction transaction(database_);
  write_role(changeable(name), project, role);
  keyring_.commit(transaction);
}

void Users::write_role(UserKey user, const std::string& project, std::optional<Role> role) {
  const auto key = database_.value<ProjectKey>("SELECT key FROM projects WHERE name = ? AND NOT deleted", project);
  if (!key && project != every_project) fail(Code::not_found, "There is no project '{}'", project);
  const auto had = database_.value<int>("DELETE FROM roles WHERE user = ? AND project IS ? RETURNING 1", user, key);
  if (role) return database_.execute("INSERT INTO roles VALUES (?, ?, ?)", user, key, role_names.name(*role));
  // Silence would hide that a role in every project still applies.
  if (!had) fail(Code::not_found, "The user was given no role in '{}'", project);
}

NewToken Users::create_token(const std::string& name, const std::string& description,
                             std::optional<Timestamp> expires) {
  catalog::Transaction transaction(database_);
  return keyring_.issue(transaction, {changeable(name), TokenKind::api, description, expires});
}

}  // namespace tablecast::access
