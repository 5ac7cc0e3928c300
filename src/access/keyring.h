// Every token that works, with its user's roles. The catalog holds only a token's SHA-256: it is 260 random bits, so
// a slow hash would add nothing. Requests are checked against a copy in memory, which each change replaces.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "access/caller.h"
#include "base/mutex.h"
#include "catalog/accounts.h"

namespace tablecast::access {

struct Token {
  TokenId id;
  TokenKind kind = TokenKind::api;
  std::string description;
  Timestamp created;
  std::optional<Timestamp> expires;
};

struct NewToken {
  Token token;
  std::string secret;
};

struct TokenRequest {
  UserKey user;
  TokenKind kind = TokenKind::api;
  std::string description;
  std::optional<Timestamp> expires;
  std::optional<TokenId> origin;  // A token that it ends with.
};

// Thread-safe.
class Keyring {
 public:
  // If the server's token has been replaced, the logins that were made with the old one end.
  Keyring(catalog::Database& database, std::string_view server_token);

  // These two give null for a token that is unknown, revoked or expired.
  std::shared_ptr<const Caller> find(std::string_view secret) const;
  std::shared_ptr<const Caller> current(const Caller& earlier) const { return find_hash(earlier.token_hash); }
  std::shared_ptr<const Caller> owner() const { return find_hash(server_hash_); }

  // Commits `transaction`, in which the caller has made sure of the user.
  NewToken issue(catalog::Transaction& transaction, const TokenRequest& request);
  std::vector<Token> tokens(UserKey user) const;
  void revoke(UserKey user, const TokenId& token);

  // Commits a change to users, roles or tokens, and puts it into effect.
  void commit(catalog::Transaction& transaction);
  // For when a project has been renamed or deleted.
  void reload();

 private:
  std::shared_ptr<const Caller> find_hash(const std::string& hash) const;

  catalog::Database& database_;
  const catalog::Accounts accounts_{database_};
  const std::string server_hash_;
  mutable Mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Caller>> callers_ GUARDED_BY(mutex_);
};

std::map<UserKey, Roles> read_roles(const catalog::Accounts& accounts);

}  // namespace tablecast::access
