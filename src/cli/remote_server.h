// Which server a command talks to, if not the local one, and the login that `tablecast login` saves.
#pragma once

#include <optional>

#include "cli/arguments.h"
#include "cli/http.h"

namespace tablecast::cli {

// By the flags, then the environment, then the saved login. A saved token goes only to the server that it is from.
std::optional<TcpServer> remote_server(const Arguments& arguments);

std::optional<TcpServer> saved_login();
void save_login(const TcpServer& server);
void forget_login();

}  // namespace tablecast::cli
