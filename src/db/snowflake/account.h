// What a connection's fields say of a Snowflake account, and of how to log in to it.
#pragma once

#include <string>
#include <vector>

#include "connect/connector.h"
#include "db/table_path.h"
#include "net/http/rest_client.h"

namespace tablecast::connect::snowflake {

std::vector<ConnectionField> account_fields();

struct Account {
  // Throws `invalid` for a bad field, with no I/O.
  explicit Account(const Connection& connection);

  warehouse::TablePath resolve(warehouse::TablePath table) const;

  std::string url;
  // As Snowflake keeps them. The role and the warehouse are empty for the user's defaults.
  std::string database;
  std::string schema;
  std::string role;
  std::string warehouse;
  net::RestService login;
};

}  // namespace tablecast::connect::snowflake
