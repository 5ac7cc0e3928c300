// What the source must offer before its log can be trusted. Each refusal lists all that is missing, with its remedy.
#pragma once

#include <string>
#include <vector>

#include "connectors/cdc/mysql/feed.h"
#include "connectors/cdc/mysql/server.h"

namespace tablecast::connect::mysql {

// Checks the settings, the grants and the tables, and describes those as they are now. With no tables, it checks that
// the account may read some. Inside a transaction, their definitions then cannot change until it ends.
Watch inspect(Server& server, const MysqlFeedOptions& options);

// For a write that was logged as text. Throws `diverged` if it may reach tables that it does not name: through a view,
// a trigger, a function or a cascade. The server shows only those on which the account has some privilege.
void check_reach(Server& server, const Statement& write, const std::string& transaction);

// All columns that are not excluded, the invisible ones too.
std::string select_all(const WatchedTable& table);

}  // namespace tablecast::connect::mysql
