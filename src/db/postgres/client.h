// A connection to PostgreSQL. Errors are those of db::SqlSession.
//
// Behind a pooler, each transaction may get another session, which other clients use in between. So there the settings
// are made anew in each transaction and end with it, and a statement outside any gets one of its own. Callers must
// keep nothing in the session past a transaction: no temporary table, prepared statement, lock or setting.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <libpq-fe.h>

#include "db/server_address.h"
#include "db/session.h"
#include "db/socket_watch.h"

namespace tablecast::db::postgres {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

ServerAddress address_of(const Connection& connection);
[[noreturn]] void refuse_pooled_capture();

class Client {
 public:
  // Its statements have fixed settings for times and text, whatever the role's are. `more_options` are libpq's.
  Client(const ServerAddress& address, std::stop_token stop, std::string_view more_options = "");
  ~Client();

  PGconn* handle() const { return handle_.get(); }
  const ServerAddress& address() const { return address_; }

  // Every call that may block on the socket goes through here, which gives it a deadline.
  template <typename Call>
  decltype(auto) wait(const Call& call) {
    return watch_ ? watch_->wait(call) : call();
  }

  // Takes what a libpq call returned, and throws if it is an error.
  Result checked(PGresult* result) const;
  // A transaction starts with a statement "BEGIN ..." that stands alone. A COPY needs one, or in_one_session().
  Result execute(const std::string& statement);
  // For several round trips that belong together.
  void in_one_session(const std::function<void()>& work);
  TextRows select(const std::string& query);
  // The next result of the command in progress. Null after the last.
  Result next_result();
  // After a call that gave no result failed.
  [[noreturn]] void throw_connection_error() const;

 protected:
  Client() = default;

  // Something stands before the server, and may be a pooler.
  bool is_proxied() const { return is_proxied_; }
  // Treats the session as this client's own from now on.
  void keep_session();

 private:
  static std::optional<TextRows> ask(ServerAddress address, const std::string& statement, const std::stop_token& stop,
                                     bool may_change_pool);
  void connect(const std::string& options);
  void throw_if_cut_off() const;
  Result send(const std::string& statement);
  bool needs_transaction() const;
  Result begin(const std::string& statement);

  ServerAddress address_;
  std::atomic<bool> is_proxied_ = false;  // The watch's thread reads it.
  bool may_write_ = false;                // By the role's own default. Known only behind a proxy.
  std::stop_token stop_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> handle_{nullptr, PQfinish};
  std::optional<SocketWatch> watch_;
};

}  // namespace tablecast::db::postgres
