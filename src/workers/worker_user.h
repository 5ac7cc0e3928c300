// The system user that workers run as, if the settings name one, and what it may reach of the data folder.
#pragma once

#include <string>

#include "base/process.h"
#include "model/home.h"

namespace tablecast::workers {

// Throws `invalid` unless this process is root, and `name` is a user who is not.
SystemUser find_worker_user(const std::string& name);

// Lets the user pass through to scratch folders whose names it is told, and closes the rest. Throws `invalid` if the
// user could change the data folder.
void admit_to_scratch(const SystemUser& user, const Home& home);

// The user's group may pass through the folder, but not list it.
void let_through(const Path& folder, const SystemUser& user);
void give_folder(const Path& folder, const SystemUser& user);
void set_mode(const Path& path, unsigned mode);

}  // namespace tablecast::workers
