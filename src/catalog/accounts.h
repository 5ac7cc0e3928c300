// The rows of users, roles, tokens and the audit log. The access layer has the rules, and says what the texts mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/database.h"

namespace tablecast::catalog {

struct UserRow {
  UserKey key;
  std::string name;
  Timestamp created;
  std::optional<std::string> password_hash;
};

struct RoleRow {
  UserKey user;
  std::optional<std::string> project;  // Absent for a role in every project.
  std::string role;
};

struct TokenRow {
  TokenId id;
  std::string hash;
  UserKey user;
  std::string kind;
  std::string description;
  Timestamp created;
  std::optional<Timestamp> expires;
  std::optional<TokenId> origin;  // A token that it ends with.
};

struct AuditEntry {
  std::int64_t seq = 0;  // The log sets this and the time.
  Timestamp time;
  std::string user;
  TokenId token;
  std::string address;
  std::string action;
  std::string project;
  int status = 0;
  std::string detail;
};

struct AuditFilter {
  std::optional<ProjectKey> project;
  std::optional<std::string> user;
  std::optional<std::int64_t> before;
  std::optional<std::int64_t> limit;
};

class Accounts {
 public:
  explicit Accounts(Database& database) : database_(database) {}

  std::vector<UserRow> users() const;  // By name.
  std::optional<UserRow> user(std::string_view name) const;
  std::optional<std::string> name_in_any_case(std::string_view name) const;
  UserKey add_user(std::string_view name, const std::optional<std::string>& password_hash) const;
  void remove_user(UserKey user) const;
  // Also ends the user's logins, but for `kept`.
  void set_password(UserKey user, const std::string& hash, const TokenId& kept) const;

  std::vector<RoleRow> roles() const;
  std::optional<ProjectKey> project(std::string_view name) const;
  void add_role(UserKey user, std::optional<ProjectKey> project, std::string_view role) const;
  bool remove_role(UserKey user, std::optional<ProjectKey> project) const;  // False if there was none.

  std::vector<TokenRow> tokens(std::optional<UserKey> user = {}) const;  // Oldest first.
  bool has_token(const TokenId& id) const;
  void add_token(const TokenRow& token) const;
  // Replaces any other, and so ends the logins that were made with that.
  void set_server_token(UserKey owner, const std::string& hash) const;
  bool remove_token(UserKey user, const TokenId& id) const;  // False if there was none. Never the server's.
  void remove_expired_tokens() const;
  void keep_newest_logins(UserKey user, int count, const std::optional<TokenId>& besides) const;

  void add_audit_entry(const AuditEntry& entry, std::int64_t kept_entries) const;
  std::vector<AuditEntry> audit_entries(const AuditFilter& filter, std::int64_t limit) const;  // Newest first.

 private:
  Database& database_;
};

}  // namespace tablecast::catalog
