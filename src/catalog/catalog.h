// All durable metadata, in one SQLite file. Any thread may read. Write inside a Transaction on `database`.
#pragma once

#include "catalog/connections.h"
#include "catalog/database.h"
#include "catalog/definitions.h"
#include "catalog/history.h"
#include "catalog/lineage.h"
#include "catalog/runs.h"
#include "catalog/states.h"
#include "catalog/versions.h"
#include "model/home.h"

namespace tablecast::catalog {

constexpr std::string_view default_project = "default";

struct Catalog {
  // Creates or migrates it. The caller holds the data folder's lock.
  explicit Catalog(const Home& home);

  Database database;
  Connections connections;
  FilePins pins;
  Definitions definitions{database};
  Versions versions{database, pins};
  States states{database};
  Runs runs{database};
  History history{database};
  Lineage lineage{database};
  FolderId folder;
};

}  // namespace tablecast::catalog
