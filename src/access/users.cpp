#include "access/users.h"

#include <cctype>

#include "access/passwords.h"

namespace tablecast::access {
namespace {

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
  auto roles = read_roles(accounts_);
  std::vector<User> users;
  for (const auto& [key, name, created, hash] : accounts_.users()) {
    users.push_back({key, name, created, hash.has_value(), std::move(roles[key])});
  }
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
  if (const auto taken = accounts_.name_in_any_case(name)) {
    fail(Code::conflict, "The user '{}' already exists", *taken);
  }
  const auto user = accounts_.add_user(name, hash);
  for (const auto& [project, role] : roles) write_role(user, project, role);
  keyring_.commit(transaction);
}

void Users::remove(const std::string& name) {
  catalog::Transaction transaction(database_);
  accounts_.remove_user(changeable(name));
  keyring_.commit(transaction);
}

void Users::set_password(const std::string& name, const std::string& password, const TokenId& kept) {
  const auto hash = hash_password(password);
  catalog::Transaction transaction(database_);
  accounts_.set_password(changeable(name), hash, kept);
  keyring_.commit(transaction);
}

void Users::set_role(const std::string& name, const std::string& project, std::optional<Role> role) {
  catalog::Transaction transaction(database_);
  write_role(changeable(name), project, role);
  keyring_.commit(transaction);
}

void Users::write_role(UserKey user, const std::string& project, std::optional<Role> role) {
  const auto key = accounts_.project(project);
  if (!key && project != every_project) fail(Code::not_found, "There is no project '{}'", project);
  const bool had = accounts_.remove_role(user, key);
  if (role) return accounts_.add_role(user, key, role_names.name(*role));
  // Silence would hide that a role in every project still applies.
  if (!had) fail(Code::not_found, "The user was given no role in '{}'", project);
}

NewToken Users::create_token(const std::string& name, const std::string& description,
                             std::optional<Timestamp> expires) {
  catalog::Transaction transaction(database_);
  return keyring_.issue(transaction, {changeable(name), TokenKind::api, description, expires});
}

}  // namespace tablecast::access
