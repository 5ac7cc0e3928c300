#include "access/keyring.h"

#include "base/encoding.h"

namespace tablecast::access {
namespace {

constexpr int tokens_per_user = 100;            // LIMIT
constexpr std::size_t description_bytes = 200;  // LIMIT

Token read_token(catalog::Query& row) {
  return {row.read<TokenId>(), token_kinds.parse(row.read<std::string>()), row.read<std::string>(),
          row.read<Timestamp>(), row.read<std::optional<Timestamp>>()};
}

Caller read_caller(catalog::Query& row) {
  return {.user = row.read<UserKey>(),
          .name = row.read<std::string>(),
          .token = row.read<TokenId>(),
          .token_hash = row.read<std::string>(),
          .kind = token_kinds.parse(row.read<std::string>()),
          .expires = row.read<std::optional<Timestamp>>(),
          .origin = row.read<TokenId>(),
          .gave_password = row.read<bool>()};
}

// A user's oldest login makes way for a new one, but an API token may be in use, so it stays.
void make_room(catalog::Database& database, const TokenRequest& request) {
  database.execute("DELETE FROM tokens WHERE expires <= ?", now());
  if (request.kind == TokenKind::login) {
    database.execute(
        "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE user = ? AND kind = 'login' AND id IS NOT ? "
        "ORDER BY created DESC LIMIT -1 OFFSET ?)",
        request.user, request.origin, tokens_per_user - 1);
  } else if (database.value<int>("SELECT count(*) FROM tokens WHERE user = ? AND kind = 'api'", request.user) >=
             tokens_per_user) {
    fail(Code::too_large, "A user may have {} API tokens. Revoke one first", tokens_per_user);
  }
}

}  // namespace

std::map<UserKey, Roles> read_roles(catalog::Database& database) {
  std::map<UserKey, Roles> roles;
  catalog::Query row(database,
                     "SELECT user, coalesce(name, ?), role FROM roles LEFT JOIN projects ON key = project "
                     "WHERE deleted IS NOT 1",
                     every_project);
  while (row.next()) {
    Roles& held = roles[row.read<UserKey>()];
    Role& role = held[row.read<std::string>()];
    role = role_names.parse(row.read<std::string>());
  }
  return roles;
}

Keyring::Keyring(catalog::Database& database, std::string_view server_token)
    : database_(database), server_hash_(content_hash(server_token)) {
  // Each start would do this again.
  catalog::Transaction transaction(database_, catalog::Transaction::Durability::deferred);
  auto owner = database_.value<UserKey>("SELECT key FROM users WHERE name = ?", owner_name);
  if (!owner) {
    owner = database_.insert<UserKey>("INSERT INTO users (name, created) VALUES (?, ?)", owner_name, now());
    database_.execute("INSERT INTO roles VALUES (?, NULL, 'admin')", *owner);
  }
  database_.execute("DELETE FROM tokens WHERE kind = 'server' AND hash <> ?", server_hash_);
  database_.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, 'server', '', ?, NULL, NULL)", TokenId::random(),
                    server_hash_, *owner, now());
  commit(transaction);
}

std::shared_ptr<const Caller> Keyring::find(std::string_view secret) const { return find_hash(content_hash(secret)); }

std::shared_ptr<const Caller> Keyring::find_hash(const std::string& hash) const {
  const Lock lock(mutex_);
  const auto found = callers_.find(hash);
  if (found == callers_.end()) return nullptr;
  const auto& expires = found->second->expires;
  return expires && *expires <= now() ? nullptr : found->second;
}

NewToken Keyring::issue(catalog::Transaction& transaction, const TokenRequest& request) {
  if (request.description.size() > description_bytes) {
    fail(Code::too_large, "A token's description may hold {} bytes", description_bytes);
  }
  make_room(database_, request);
  if (request.origin && !database_.value<int>("SELECT 1 FROM tokens WHERE id = ?", *request.origin)) {
    fail(Code::unauthenticated, "The token has expired or been revoked");
  }
  // The prefix lets scanners for leaked secrets know it.
  NewToken made{{TokenId::random(), request.kind, request.description, now(), request.expires},
                "tct_" + random_id() + random_id()};
  database_.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)", made.token.id, content_hash(made.secret),
                    request.user, token_kinds.name(request.kind), request.description, made.token.created,
                    request.expires, request.origin);
  commit(transaction);
  return made;
}

std::vector<Token> Keyring::tokens(UserKey user) const {
  return database_.rows(read_token,
                        "SELECT id, kind, description, created, expires FROM tokens "
                        "WHERE user = ? AND kind <> 'server' AND (expires IS NULL OR expires > ?) ORDER BY created",
                        user, now());
}

void Keyring::revoke(UserKey user, const TokenId& token) {
  catalog::Transaction transaction(database_);
  if (!database_.value<int>("DELETE FROM tokens WHERE user = ? AND id = ? AND kind <> 'server' RETURNING 1", user,
                            token)) {
    // Not quoted, as it may be the token itself, given by mistake.
    fail(Code::not_found, "The user has no token with that id. See: tablecast token list");
  }
  commit(transaction);
}

// The transaction keeps the database to itself until it is destroyed, so copies are swapped in the order of commits.
void Keyring::commit(catalog::Transaction& transaction) {
  auto roles = read_roles(database_);
  decltype(callers_) callers;
  for (auto& caller : database_.rows(read_caller,
                                     "SELECT user, name, id, hash, kind, expires, coalesce(origin, id), "
                                     "'login' = (SELECT kind FROM tokens WHERE id = coalesce(own.origin, own.id)) "
                                     "FROM tokens own JOIN users ON key = user")) {
    caller.roles = roles[caller.user];
    auto& place = callers[caller.token_hash];
    place = std::make_shared<const Caller>(std::move(caller));
  }
  transaction.commit();
  const Lock lock(mutex_);
  callers_.swap(callers);
}

void Keyring::reload() {
  catalog::Transaction transaction(database_);
  commit(transaction);
}

}  // namespace tablecast::access
