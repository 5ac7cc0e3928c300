// The server of this user's data folder. Any number of commands may start or stop it at once: its lock picks one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "model/home.h"

namespace tablecast::cli {

// $TABLECAST_HOME, or ~/.local/share/tablecast.
Home local_home();
// For this user alone, unless it exists.
void create_home(const Home& home);

// Returns once a server answers, whoever started it. `options` go to tablecastd.
void start_local_server(const Home& home, const std::vector<std::string>& options = {});

// Replaces this process with the server.
[[noreturn]] void become_local_server(const Home& home, const std::vector<std::string>& options);

// Has tablecastd do a task that needs no running server, and gives its result.
Json run_server_task(const std::vector<std::string>& words);

// Returns once the process has gone and its lock is free. False if none was running.
bool stop_local_server(const Home& home);

}  // namespace tablecast::cli
