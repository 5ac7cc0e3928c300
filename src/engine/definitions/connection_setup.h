// Checks and completes the connection that a user gives a collection, and tries it out.
#pragma once

#include <string>

#include "model/connection.h"
#include "model/home.h"

namespace tablecast::engine {

struct ConnectionSpec {
  Connection connection;
  Path folder;         // Where its relative paths start.
  std::string origin;  // For error messages.
};

// Checks the fields against the connector's, without connecting. Makes paths absolute and marks secrets.
Connection prepare_connection(const ConnectionSpec& spec, const Home& home);

// Really connects, and says what it found.
std::string check_connection(const Connection& connection, const Home& home);

}  // namespace tablecast::engine
