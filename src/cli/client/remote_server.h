// Which server a command talks to, if not the local one, and the login that `tablecast login` saves.
#pragma once

#include <optional>

#include "cli/arguments.h"
#include "cli/client/http.h"

namespace tablecast::cli {

// By the flags, then the saved login. $TABLECAST_TOKEN goes only with --server, and a saved token only to its own.
std::optional<TcpServer> remote_server(const Arguments& arguments);

std::optional<TcpServer> saved_login();
void save_login(const TcpServer& server);
void forget_login();

}  // namespace tablecast::cli
