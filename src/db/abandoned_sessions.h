// Sessions whose clients have gone, but which may live on behind a proxy that has hung, with their locks. The next
// connection of the same login ends them. Thread-safe, and kept only in memory.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "db/server_address.h"

namespace tablecast::db {

// A connection to this server was given up, so the others that are open may be cut off too.
void note_hang(const ServerAddress& address);
bool has_hung_since(const ServerAddress& address, std::chrono::steady_clock::time_point time);

// `ending` is the statement that ends the session, and does no harm if it has ended.
void note_abandoned_session(const ServerAddress& address, std::string ending);
// Has `run` run each such statement. Throws only a passing fault or `canceled`, and then keeps the rest for later.
void end_abandoned_sessions(const ServerAddress& address, const std::function<void(const std::string&)>& run);

}  // namespace tablecast::db
