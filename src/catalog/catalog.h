// All durable metadata, in one SQLite file. Any thread may read, but whatever reads much should use `readers`. Write
// inside a Transaction on `database`.
#pragma once

#include "catalog/connections.h"
#include "catalog/database.h"
#include "catalog/definitions.h"
#include "catalog/files.h"
#include "catalog/history.h"
#include "catalog/lineage.h"
#include "catalog/readers.h"
#include "catalog/runs.h"
#include "catalog/states.h"
#include "catalog/versions.h"
#include "model/home.h"

namespace tablecast::catalog {

constexpr std::string_view default_project = "default";

struct Catalog {
  // Creates or migrates it. The caller holds the data folder's lock.
  explicit Catalog(const Home& home);

  // Waits for the connection that runs commit through, and reads with it.
  bool is_readable();

  Database database;
  Connections connections;
  FilePins pins;
  Definitions definitions{database};
  Versions versions{database, &pins};
  Files files{database, &pins};
  States states{database};
  Runs runs{database};
  History history{database};
  Lineage lineage{database};
  Readers readers;
  FolderId folder;
};

}  // namespace tablecast::catalog
