// Where the server finds what came with it, wherever it was installed, and what it takes from the system instead.
#pragma once

#include "base/files.h"

namespace tablecast::server {

// lib/tablecast, beside the folder of the programs. A build folder is laid out as an installed wheel is.
Path installed_folder();

// The interpreter that the server was built with, or that of the environment which its wheel was installed in.
Path installed_python();

// Has OpenSSL, and so every library that leaves the choice to it, trust the system's certificates. Call it before any
// thread starts.
void trust_system_certificates();

}  // namespace tablecast::server
