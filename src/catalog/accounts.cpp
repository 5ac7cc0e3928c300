#include "catalog/accounts.h"

#include <limits>

#include "base/format.h"

namespace tablecast::catalog {
namespace {

using Text = std::string;

UserRow read_user(Query& row) {
  return {row.read<UserKey>(), row.read<Text>(), row.read<Timestamp>(), row.read<std::optional<Text>>()};
}

RoleRow read_role(Query& row) { return {row.read<UserKey>(), row.read<std::optional<Text>>(), row.read<Text>()}; }

TokenRow read_token(Query& row) {
  return {row.read<TokenId>(),
          row.read<Text>(),
          row.read<UserKey>(),
          row.read<Text>(),
          row.read<Text>(),
          row.read<Timestamp>(),
          row.read<std::optional<Timestamp>>(),
          row.read<std::optional<TokenId>>()};
}

AuditEntry read_entry(Query& row) {
  return {row.read<std::int64_t>(), row.read<Timestamp>(), row.read<Text>(), row.read<TokenId>(), row.read<Text>(),
          row.read<Text>(),         row.read<Text>(),      row.read<int>(),  row.read<Text>()};
}

}  // namespace

std::vector<UserRow> Accounts::users() const {
  return database_.rows(read_user, "SELECT key, name, created, password FROM users ORDER BY name");
}

std::optional<UserRow> Accounts::user(std::string_view name) const {
  Query row(database_, "SELECT key, name, created, password FROM users WHERE name = ?", name);
  return row.next() ? std::optional(read_user(row)) : std::nullopt;
}

std::optional<Text> Accounts::name_in_any_case(std::string_view name) const {
  return database_.value<Text>("SELECT name FROM users WHERE name = ? COLLATE NOCASE", name);
}

UserKey Accounts::add_user(std::string_view name, const std::optional<Text>& password_hash) const {
  return database_.insert<UserKey>("INSERT INTO users (name, password, created) VALUES (?, ?, ?)", name, password_hash,
                                   now());
}

void Accounts::remove_user(UserKey user) const { database_.execute("DELETE FROM users WHERE key = ?", user); }

void Accounts::set_password(UserKey user, const Text& hash, const TokenId& kept) const {
  database_.execute("UPDATE users SET password = ? WHERE key = ?", hash, user);
  database_.execute("DELETE FROM tokens WHERE user = ? AND kind = 'login' AND id <> ?", user, kept);
}

std::vector<RoleRow> Accounts::roles() const {
  return database_.rows(
      read_role, "SELECT user, name, role FROM roles LEFT JOIN projects ON key = project WHERE deleted IS NOT 1");
}

std::optional<ProjectKey> Accounts::project(std::string_view name) const {
  return database_.value<ProjectKey>("SELECT key FROM projects WHERE name = ? AND NOT deleted", name);
}

void Accounts::add_role(UserKey user, std::optional<ProjectKey> project, std::string_view role) const {
  database_.execute("INSERT INTO roles VALUES (?, ?, ?)", user, project, role);
}

bool Accounts::remove_role(UserKey user, std::optional<ProjectKey> project) const {
  return database_.value<int>("DELETE FROM roles WHERE user = ? AND project IS ? RETURNING 1", user, project)
      .has_value();
}

std::vector<TokenRow> Accounts::tokens(std::optional<UserKey> user) const {
  return database_.rows(read_token, R"(SELECT id, hash, user, kind, description, created, expires, origin FROM tokens
                                       WHERE ?1 IS NULL OR user = ?1 ORDER BY created)",
                        user);
}

bool Accounts::has_token(const TokenId& id) const {
  return database_.value<int>("SELECT 1 FROM tokens WHERE id = ?", id).has_value();
}

void Accounts::add_token(const TokenRow& token) const {
  database_.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)", token.id, token.hash, token.user, token.kind,
                    token.description, token.created, token.expires, token.origin);
}

void Accounts::set_server_token(UserKey owner, const Text& hash) const {
  database_.execute("DELETE FROM tokens WHERE kind = 'server' AND hash <> ?", hash);
  database_.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, 'server', '', ?, NULL, NULL)", TokenId::random(),
                    hash, owner, now());
}

bool Accounts::remove_token(UserKey user, const TokenId& id) const {
  return database_.value<int>("DELETE FROM tokens WHERE user = ? AND id = ? AND kind <> 'server' RETURNING 1", user, id)
      .has_value();
}

void Accounts::remove_expired_tokens() const { database_.execute("DELETE FROM tokens WHERE expires <= ?", now()); }

void Accounts::keep_newest_logins(UserKey user, int count, const std::optional<TokenId>& besides) const {
  database_.execute(R"(DELETE FROM tokens WHERE id IN (
                         SELECT id FROM tokens WHERE user = ? AND kind = 'login' AND id IS NOT ?
                         ORDER BY created DESC LIMIT -1 OFFSET ?))",
                    user, besides, count);
}

void Accounts::add_audit_entry(const AuditEntry& entry, std::int64_t kept_entries) const {
  const auto seq = database_.insert<Key<AuditEntry>>(
      "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, (SELECT key FROM projects WHERE name = ? AND NOT deleted), ?, ?)",
      now(), entry.user, entry.token, entry.address, entry.action, entry.project, entry.status, entry.detail);
  database_.execute("DELETE FROM audit WHERE seq <= ?", seq.value - kept_entries);
}

std::vector<AuditEntry> Accounts::audit_entries(const AuditFilter& filter, std::int64_t limit) const {
  // Each filter has its own text, so that SQLite uses its index.
  return database_.rows(
      read_entry,
      formatted("SELECT seq, time, user, token, address, action, name, status, detail FROM audit "
                "LEFT JOIN projects ON key = project WHERE {} AND {} AND seq < ?3 ORDER BY seq DESC LIMIT ?4",
                filter.project ? "project = ?1" : "?1 IS NULL", filter.user ? "user = ?2" : "?2 IS NULL"),
      filter.project, filter.user, filter.before.value_or(std::numeric_limits<std::int64_t>::max()), limit);
}

}  // namespace tablecast::catalog
