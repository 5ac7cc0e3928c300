// How long the source keeps its log, which bounds how long a stream may be down.
#pragma once

#include <string>

#include "connectors/cdc/mysql/server.h"

namespace tablecast::connect::mysql {

struct Retention {
  std::string text;          // A clause that names the setting which decides, and its value.
  bool is_in_doubt = false;  // Even a short pause may lose the position. The text then has the cure.
};

Retention log_retention(Server& server);

}  // namespace tablecast::connect::mysql
