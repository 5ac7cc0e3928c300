// Where a database server is and how to log in, from a connection's fields. They are all that a client is told: option
// files, password files, the environment and default sockets play no part.
#pragma once

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "base/limits.h"
#include "connect/connector.h"

namespace tablecast::db {

enum class TlsMode { disable, prefer, require, verify_ca, verify_full };
constexpr EnumNames<TlsMode, 5> tls_modes{"TLS mode (disable, prefer, require, verify-ca or verify-full)",
                                          {"disable", "prefer", "require", "verify-ca", "verify-full"}};

struct ServerAddress {
  std::string host;
  int port = 0;
  std::string database;  // May be empty.
  std::string user;
  std::string password;
  TlsMode tls = TlsMode::prefer;
  std::string ca_file;  // These three may be empty.
  std::string certificate_file;
  std::string key_file;
  std::chrono::seconds silence{
      limits::database_silence_seconds};  // For how long a server that does no work is awaited.

  static std::vector<connect::ConnectionField> fields(std::string_view example_uri);
  // Throws `invalid`, without quoting the URI, which may hold a password.
  static ServerAddress parse(const Connection& connection, std::initializer_list<std::string_view> schemes,
                             int default_port);

  std::string shown() const;  // "host:port"
  // How long a second connection has to say what a silent one is doing.
  std::chrono::seconds inquiry_time() const;
};

// Removes the environment's variables that start so, for a client library that would read them. Call it only before
// main(), while there is no other thread.
void forget_variables(std::initializer_list<std::string_view> prefixes);

}  // namespace tablecast::db
