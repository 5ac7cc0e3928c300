// What a feed needs of the server, the role and the tables. Each problem comes with the statement that mends it.
#pragma once

#include <string>
#include <vector>

#include "connectors/cdc/postgres/tables.h"

namespace tablecast::connect::postgres {

using Problems = std::vector<std::string>;

// What the feed is about to do.
struct Needs {
  bool new_slot = false;
  bool new_publication = false;
  bool own_publication = false;  // Otherwise it must be fit as it is.
  bool snapshot = false;
};

// Throws if the server is one that no statement makes fit.
void check_server_kind(FeedClient& client);
bool has_free_slot(FeedClient& client);
std::string slot_shortage(FeedClient& client);
Problems server_problems(FeedClient& client, const Needs& needs);
Problems table_problems(FeedClient& client, const FeedOptions& options, const Tables& tables, const Needs& needs);
// Throws `invalid` with all of them, if there are any.
void refuse(const Problems& problems);

std::string full_identity_statement(const Part& part);

}  // namespace tablecast::connect::postgres
