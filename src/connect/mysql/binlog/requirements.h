// What the source must offer before its log can be trusted. Each refusal lists all that is missing, with its remedy.
#pragma once

#include <string>
#include <vector>

#include "connect/mysql/binlog/server.h"

namespace tablecast::connect::mysql {

// Checks the settings, the grants and `tables`, and describes those as they are now. With no tables, it checks that the
// account may read some. Inside a transaction, their definitions then cannot change until it ends.
Watch inspect(Server& server, const std::vector<sql::TableName>& tables, bool needs_keys);

// All columns, the invisible ones too.
std::string select_all(const WatchedTable& table);

}  // namespace tablecast::connect::mysql
