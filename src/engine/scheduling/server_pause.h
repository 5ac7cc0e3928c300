// A restored or copied data folder has the original's connections, slots and receivers, so its server must not reach
// them until a person says that it is now the only one. `folder.json` holds that pause, and where the folder last was.
#pragma once

#include <string_view>

#include "model/home.h"

namespace tablecast::engine {

constexpr std::string_view paused_reason = "the server is paused";

// The caller of these three holds the data folder's lock.
// Whether the folder is paused, which it becomes here if it turns out to be a copy.
bool starts_paused(const Home& home);
// Needs no catalog, so a restore calls it before the folder can be started.
void record_pause(const Home& home);
void record_resume(const Home& home);

// Throws `conflict`, with the way on. `refused` is such as "it starts no bulk transaction".
[[noreturn]] void fail_as_paused(std::string_view refused);

}  // namespace tablecast::engine
