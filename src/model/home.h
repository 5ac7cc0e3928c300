// The layout of a server's data folder, which the server and the command line both rely on.
#pragma once

#include <string_view>

#include "base/files.h"

namespace tablecast {

struct Home {
  Path root;

  // Held with flock(2) for as long as a server runs. It also marks a folder as a data folder.
  static constexpr std::string_view lock_name = "tablecastd.lock";

  Path lock() const { return root / lock_name; }
  Path socket() const { return root / "tablecastd.sock"; }
  Path log() const { return root / "tablecastd.log"; }
  Path settings() const { return root / "settings.yaml"; }
  Path catalog() const { return root / "catalog.db"; }
  Path events() const { return root / "events.db"; }
  Path datasets() const { return root / "datasets"; }  // The embedded locations.
  Path secret_key() const { return root / "secret.key"; }
  Path token() const { return root / "token"; }
  Path store() const { return root / "store"; }
  Path scratch() const { return root / "scratch"; }  // Emptied at each start.
};

}  // namespace tablecast
