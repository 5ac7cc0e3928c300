// A connection to PostgreSQL. Errors are those of sql::SqlSession.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <libpq-fe.h>

#include "connect/sql/server_address.h"
#include "connect/sql/session.h"
#include "connect/sql/socket_watch.h"

namespace tablecast::connect::postgres {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

sql::ServerAddress address_of(const Connection& connection);

class Client {
 public:
  // Its session has fixed settings for times and text, whatever the role's are. `more_options` are libpq's.
  Client(const sql::ServerAddress& address, std::stop_token stop, std::string_view more_options = "");

  PGconn* handle() const { return handle_.get(); }

  // Takes what a libpq call returned, and throws if it is an error.
  Result checked(PGresult* result) const;
  Result execute(const std::string& statement) { return checked(PQexec(handle(), statement.c_str())); }
  sql::TextRows select(const std::string& query);
  // The next result of the command in progress. Null after the last.
  Result next_result();
  // After a call that gave no result failed.
  [[noreturn]] void throw_connection_error() const;

 protected:
  Client() = default;

 private:
  void connect(const std::string& options);

  std::stop_token stop_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> handle_{nullptr, PQfinish};
  std::optional<sql::SocketWatch> watch_;
};

}  // namespace tablecast::connect::postgres
