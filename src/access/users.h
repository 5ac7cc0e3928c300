// Users, their roles and their API tokens. A change is durable, and in effect, when its call returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "access/keyring.h"

namespace tablecast::access {

struct User {
  UserKey key;
  std::string name;
  Timestamp created;
  bool has_password = false;
  Roles roles;
};

// Thread-safe. Each call throws `not_found` for an unknown user, and a change throws `conflict` for the owner.
class Users {
 public:
  Users(catalog::Database& database, Keyring& keyring) : database_(database), keyring_(keyring) {}

  std::vector<User> all() const;
  User get(const std::string& name) const;

  // Without a password, the user can only bear API tokens.
  void create(const std::string& name, const std::optional<std::string>& password, const Roles& roles);
  void remove(const std::string& name);
  // Ends the user's logins, except `kept`. API tokens stay.
  void set_password(const std::string& name, const std::string& password, const TokenId& kept);
  // `project` may be every_project. No role takes away the one held there.
  void set_role(const std::string& name, const std::string& project, std::optional<Role> role);
  NewToken create_token(const std::string& name, const std::string& description, std::optional<Timestamp> expires);

 private:
  UserKey changeable(const std::string& name) const;
  void write_role(UserKey user, const std::string& project, std::optional<Role> role);

  catalog::Database& database_;
  const catalog::Accounts accounts_{database_};
  Keyring& keyring_;
};

}  // namespace tablecast::access
