// What tablecastd does for the command line on a folder that no server is using:
//   tablecastd verify HOME | verify-backup BACKUP | restore BACKUP HOME
//   tablecastd move-store HOME | claim-store HOME
#pragma once

#include <span>

#include "model/home.h"

namespace tablecast::server {

// Throws `conflict` if a server or a task has the folder. Makes the folder's own name durable.
Descriptor lock_home(const Home& home);

// Prints one line of JSON, which is the result or else {code, message}, and returns the exit code.
int run_task(std::span<char*> words);

}  // namespace tablecast::server
