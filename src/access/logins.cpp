#include "access/logins.h"

#include "access/passwords.h"
#include "base/encoding.h"
#include "base/text.h"

namespace tablecast::access {
namespace {

constexpr std::chrono::minutes failure_window{5};    // LIMIT
constexpr std::chrono::seconds ticket_lifetime{60};  // LIMIT
constexpr int tickets_per_user = 100;                // LIMIT

// The tightest is on the pair, so that one stranger cannot lock a user out everywhere.
std::vector<Throttle::Quota> failure_quotas(const std::string& user, const std::string& address) {
  constexpr int per_pair = 5;      // LIMIT
  constexpr int per_address = 30;  // LIMIT
  constexpr int per_user = 50;     // LIMIT
  const auto name = content_hash(user);
  return {{formatted("pair {} {}", name, address), per_pair},
          {"address " + address, per_address},
          {"user " + name, per_user}};
}

std::optional<std::string> stored_hash(const catalog::Accounts& accounts, const std::string& user) {
  return accounts.user(user).value_or(catalog::UserRow()).password_hash;
}

[[noreturn]] void refuse_password() { fail(Code::unauthenticated, "The user name or the password is wrong"); }

}  // namespace

TooManyAttempts::TooManyAttempts(std::chrono::seconds wait)
    : Error(Code::unauthenticated,
            formatted("Too many wrong passwords. Try again in {}", counted(wait.count(), "second"))),
      wait(wait) {}

Logins::Logins(catalog::Database& database, Keyring& keyring, Audit& audit)
    : database_(database), keyring_(keyring), audit_(audit), failures_(failure_window) {}

std::string Logins::check_password(const std::string& user, const std::string& password, const std::string& address) {
  // Counted before the slow part, or attempts made at once would all get through.
  const auto quotas = failure_quotas(user, address);
  if (const auto wait = failures_.take(quotas)) throw TooManyAttempts(*wait);
  const auto hash = stored_hash(accounts_, user);
  bool matches = false;
  try {
    matches = password_matches(password, hash);
  } catch (const Error&) {
    failures_.give_back(quotas);
    throw;
  }
  if (!matches) {
    // An unknown name may be a password typed in the wrong place.
    record(hash ? user : "", {}, address, hash ? "wrong password" : "no such user has a password");
    refuse_password();
  }
  failures_.give_back(quotas);
  return *hash;
}

NewToken Logins::with_password(const std::string& user, const std::string& password, const LoginTerms& terms) {
  const auto hash = check_password(user, password, terms.address);
  catalog::Transaction transaction(database_);
  if (stored_hash(accounts_, user) != hash) refuse_password();  // It changed while it was being checked.
  const auto key = accounts_.user(user)->key;
  auto login = keyring_.issue(transaction, {key, TokenKind::login, terms.description, now() + terms.lifetime});
  record(user, login.token.id, terms.address, "with a password");
  return login;
}

NewToken Logins::with_token(const std::string& token, const LoginTerms& terms) {
  const auto caller = keyring_.find(token);
  if (!caller) fail(Code::unauthenticated, "The token is wrong, expired or revoked");
  return on_behalf_of(*caller, terms, "with a token");
}

NewToken Logins::with_ticket(const std::string& ticket, const LoginTerms& terms) {
  Lock lock(mutex_);
  const auto entry = tickets_.extract(content_hash(ticket));
  lock.unlock();
  const bool is_fresh = entry && entry.mapped().expires > Throttle::Clock::now();
  const auto caller = is_fresh ? keyring_.current(*entry.mapped().caller) : nullptr;
  if (!caller) fail(Code::unauthenticated, "The ticket has been used or has expired. Get another with: tablecast ui");
  return on_behalf_of(*caller, terms, "with a ticket");
}

std::string Logins::issue_ticket(std::shared_ptr<const Caller> caller) {
  const auto time = Throttle::Clock::now();
  const Lock lock(mutex_);
  std::erase_if(tickets_, [&](const auto& entry) { return entry.second.expires <= time; });
  const auto is_theirs = [&](const auto& entry) { return entry.second.caller->user == caller->user; };
  if (std::ranges::count_if(tickets_, is_theirs) >= tickets_per_user) {
    fail(Code::too_large, "A user may have {} unused tickets. Try again in a minute", tickets_per_user);
  }
  auto ticket = random_id() + random_id();
  tickets_[content_hash(ticket)] = {std::move(caller), time + ticket_lifetime};
  return ticket;
}

NewToken Logins::on_behalf_of(const Caller& caller, const LoginTerms& terms, std::string_view means) {
  catalog::Transaction transaction(database_);
  auto login = keyring_.issue(transaction, {caller.user, TokenKind::login, terms.description,
                                            earlier(now() + terms.lifetime, caller.expires), caller.origin});
  record(caller.name, login.token.id, terms.address, means);
  return login;
}

void Logins::record(const std::string& user, const TokenId& token, const std::string& address,
                    std::string_view detail) {
  audit_.record({.user = user,
                 .token = token,
                 .address = address,
                 .action = "login",
                 .status = token.text.empty() ? http_status(Code::unauthenticated) : 200,
                 .detail = std::string(detail)});
}

}  // namespace tablecast::access
