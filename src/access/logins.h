// Trades a password, a token or a ticket for a login: a token that expires.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "access/audit.h"
#include "access/keyring.h"
#include "access/throttle.h"
#include "base/mutex.h"

namespace tablecast::access {

class TooManyAttempts : public Error {
 public:
  explicit TooManyAttempts(std::chrono::seconds wait);

  std::chrono::seconds wait;
};

struct LoginTerms {
  std::string address;  // The client's.
  std::string description;
  std::chrono::seconds lifetime;
};

// Thread-safe. A refusal throws `unauthenticated`. Logins and wrong passwords go to the audit log.
class Logins {
 public:
  Logins(catalog::Database& database, Keyring& keyring, Audit& audit);

  NewToken with_password(const std::string& user, const std::string& password, const LoginTerms& terms);
  // These two logins end with the token that they came from.
  NewToken with_token(const std::string& token, const LoginTerms& terms);
  NewToken with_ticket(const std::string& ticket, const LoginTerms& terms);

  // Works once, within a minute. It may go in a URL, where a token must not.
  std::string issue_ticket(std::shared_ptr<const Caller> caller);
  // Returns the hash that it matched. Throws TooManyAttempts without looking, after too many wrong ones.
  std::string check_password(const std::string& user, const std::string& password, const std::string& address);

 private:
  struct Ticket {
    std::shared_ptr<const Caller> caller;
    Throttle::Clock::time_point expires;
  };

  NewToken on_behalf_of(const Caller& caller, const LoginTerms& terms, std::string_view means);
  void record(const std::string& user, const TokenId& token, const std::string& address, std::string_view detail);

  catalog::Database& database_;
  const catalog::Accounts accounts_{database_};
  Keyring& keyring_;
  Audit& audit_;
  Throttle failures_;
  Mutex mutex_;
  std::map<std::string, Ticket> tickets_ GUARDED_BY(mutex_);  // By hash.
};

}  // namespace tablecast::access
