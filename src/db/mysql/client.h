// A connection to MySQL or MariaDB. Errors are those of db::SqlSession.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include <mysql.h>

#include "db/server_address.h"
#include "db/session.h"
#include "db/socket_watch.h"

namespace tablecast::db::mysql {

ServerAddress address_of(const Connection& connection);

class Client {
 public:
  // Fills the start of the buffer and says how much; zero at the end.
  using Upload = std::function<std::size_t(std::span<char>)>;

  Client(ServerAddress address, std::stop_token stop);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  MYSQL* handle() const { return handle_.get(); }
  const ServerAddress& address() const { return address_; }

  // Every call that may block on the socket goes through here, which gives it a deadline.
  template <typename Call>
  decltype(auto) wait(const Call& call) {
    return watch_ ? watch_->wait(call) : call();
  }

  // Makes the session strict, in UTC and in UTF-8, whatever the server's defaults.
  void set_up_session();
  // The product, its version, and who is connected how.
  std::string summary();

  std::int64_t execute(std::string_view statement);
  TextRows select(std::string_view query);
  // Runs a LOAD DATA LOCAL with `upload` as its file, whichever file the server asks for. At any other time, a request
  // for a file is refused.
  void load_data(std::string_view statement, const Upload& upload);

  // Makes later calls fail at once, where they would first read the rest of a result.
  void abandon();
  [[noreturn]] void throw_error(unsigned number, const std::string& message) const;
  [[noreturn]] void throw_last_error() const;

 private:
  friend void end_on_server(const Client& client);

  Client() = default;
  static std::optional<TextRows> ask(const ServerAddress& address, const std::string& statement,
                                     const std::stop_token& stop);
  void open(SecondConnection second);
  void connect();
  void identify();
  void install_upload_handler();

  ServerAddress address_;
  std::stop_token stop_;
  const Upload* upload_ = nullptr;
  std::exception_ptr upload_failure_;
  std::unique_ptr<MYSQL, void (*)(MYSQL*)> handle_{nullptr, mysql_close};
  std::optional<SocketWatch> watch_;
};

// Asks the server, over a second connection, to end `client`'s. It does not notice a closed socket while it computes or
// waits for a row lock. Gives up after a moment, and never throws.
void end_on_server(const Client& client);

// `text` as a string literal.
void append_literal(std::string& out, std::string_view text);
std::string literal(std::string_view text);

}  // namespace tablecast::db::mysql
