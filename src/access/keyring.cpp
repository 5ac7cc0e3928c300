#include "access/keyring.h"

#include "base/encoding.h"

namespace tablecast::access {
namespace {

constexpr int tokens_per_user = 100;            // LIMIT
constexpr std::size_t description_bytes = 200;  // LIMIT

// A user's oldest login makes way for a new one, but an API token may be in use, so it stays.
void make_room(const catalog::Accounts& accounts, const TokenRequest& request) {
  accounts.remove_expired_tokens();
  if (request.kind == TokenKind::login) {
    accounts.keep_newest_logins(request.user, tokens_per_user - 1, request.origin);
  } else if (std::ranges::count(accounts.tokens(request.user), token_kinds.name(TokenKind::api),
                                &catalog::TokenRow::kind) >= tokens_per_user) {
    fail(Code::too_large, "A user may have {} API tokens. Revoke one first", tokens_per_user);
  }
}

}  // namespace

std::map<UserKey, Roles> read_roles(const catalog::Accounts& accounts) {
  std::map<UserKey, Roles> roles;
  for (const auto& [user, project, role] : accounts.roles()) {
    roles[user][project.value_or(std::string(every_project))] = role_names.parse(role);
  }
  return roles;
}

Keyring::Keyring(catalog::Database& database, std::string_view server_token)
    : database_(database), server_hash_(content_hash(server_token)) {
  // Each start would do this again.
  catalog::Transaction transaction(database_, catalog::Transaction::Durability::deferred);
  if (!accounts_.user(owner_name)) {
    accounts_.add_role(accounts_.add_user(owner_name, std::nullopt), std::nullopt, role_names.name(Role::admin));
  }
  accounts_.set_server_token(accounts_.user(owner_name)->key, server_hash_);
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
  make_room(accounts_, request);
  if (request.origin && !accounts_.has_token(*request.origin)) {
    fail(Code::unauthenticated, "The token has expired or been revoked");
  }
  // The prefix lets scanners for leaked secrets know it.
  NewToken made{{TokenId::random(), request.kind, request.description, now(), request.expires},
                "tct_" + random_id() + random_id()};
  accounts_.add_token({made.token.id, content_hash(made.secret), request.user,
                       std::string(token_kinds.name(request.kind)), request.description, made.token.created,
                       request.expires, request.origin});
  commit(transaction);
  return made;
}

std::vector<Token> Keyring::tokens(UserKey user) const {
  std::vector<Token> valid;
  for (const auto& row : accounts_.tokens(user)) {
    const TokenKind kind = token_kinds.parse(row.kind);
    if (kind == TokenKind::server || (row.expires && *row.expires <= now())) continue;
    valid.push_back({row.id, kind, row.description, row.created, row.expires});
  }
  return valid;
}

void Keyring::revoke(UserKey user, const TokenId& token) {
  catalog::Transaction transaction(database_);
  if (!accounts_.remove_token(user, token)) {
    // Not quoted, as it may be the token itself, given by mistake.
    fail(Code::not_found, "The user has no token with that id. See: tablecast token list");
  }
  commit(transaction);
}

// The transaction keeps the database to itself until it is destroyed, so copies are swapped in the order of commits.
void Keyring::commit(catalog::Transaction& transaction) {
  auto roles = read_roles(accounts_);
  std::map<UserKey, std::string> names;
  for (auto& user : accounts_.users()) names[user.key] = std::move(user.name);
  const auto tokens = accounts_.tokens();
  std::map<std::string, TokenKind> kinds;
  for (const auto& token : tokens) kinds[token.id.text] = token_kinds.parse(token.kind);
  decltype(callers_) callers;
  for (const auto& token : tokens) {
    const TokenId origin = token.origin.value_or(token.id);
    Caller caller{.user = token.user,
                  .name = names.at(token.user),
                  .token = token.id,
                  .token_hash = token.hash,
                  .kind = kinds.at(token.id.text),
                  .expires = token.expires,
                  .origin = origin,
                  .gave_password = kinds.at(origin.text) == TokenKind::login};
    caller.roles = roles[token.user];
    callers[token.hash] = std::make_shared<const Caller>(std::move(caller));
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
